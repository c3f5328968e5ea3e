// The proxy's recordings, for the reports that go request by request.
import { LaganError } from "../base/errors.ts";
import { Recording } from "../recordings/recordings.ts";
import { isRecordingFile, recordingsFolder } from "../store/home.ts";
import { fileStamp, listFiles, modifiedMs } from "../system/files.ts";
import { listSessions, sessionId } from "./find.ts";
import { findRecording } from "./open.ts";

/** The list of all requests is made from this many of the latest; one session's list is whole. */
const RECENT = 12;

export class Recordings {
  readonly #home: string;
  readonly #named: readonly string[];
  /** By file and stamp. The dashboard asks twice a second, and most have not changed. */
  #read = new Map<string, Recording>();

  /** `named` are other folders that can hold some. */
  constructor(home: string, named: readonly string[]) {
    this.#home = home;
    this.#named = named;
  }

  /** The recording of the session in `file`. */
  of(file: string): Recording {
    const recording = findRecording(this.#home, file);
    if (!recording) throw new LaganError(`The proxy has no recording of session ${sessionId(file)}.`);
    return Recording.read(recording);
  }

  #files(id: string | undefined): string[] {
    const own = listFiles(recordingsFolder(this.#home)).filter(isRecordingFile);
    const all = [...own, ...listSessions(this.#named, "proxy").files];
    const files = [...new Map(all.map((file) => [sessionId(file), file])).values()];
    if (id !== undefined) return files.filter((file) => sessionId(file) === id);
    return files
      .map((file) => ({ file, at: modifiedMs(file) }))
      .toSorted((a, b) => b.at - a.at)
      .slice(0, RECENT)
      .map(({ file }) => file);
  }

  stamp(id: string | undefined): string {
    return this.#files(id).map(fileStamp).join();
  }

  /** The recording of the session with this id, if there is one; with no id, the latest recordings. */
  list(id: string | undefined): Recording[] {
    const read = this.#files(id).map((file) => {
      const key = `${file} ${fileStamp(file)}`;
      return [key, this.#read.get(key) ?? Recording.read(file)] as const;
    });
    const others = [...this.#read].filter(([, { file }]) => !read.some(([, each]) => each.file === file));
    this.#read = new Map([...others, ...read].slice(-RECENT - 1));
    return read.map(([, recording]) => recording);
  }
}
