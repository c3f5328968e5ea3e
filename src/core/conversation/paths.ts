// One name for a file, however a call spelled it. The session may be another system's, so the paths decide its kind.

const DRIVE = /^[A-Za-z]:[/\\]/;
const HOME = /^(?:\/(?:home|Users)\/[^/]+|\/root(?=\/|$)|[A-Za-z]:[/\\]Users[/\\][^/\\]+)/;
/** Absolute, with no step that begins with a dot and no doubled slash. Most paths are. */
const TIDY = /^(?:\/[^/.][^/]*)+$/;

const isAbsolute = (path: string): boolean => /^(?:[/\\]|~(?:[/\\]|$))/.test(path) || DRIVE.test(path);

/** `path` as seen from `folder`, without `.` and `..`. It stays relative if the folder is, or is not known. */
export function resolvePath(folder: string, path: string): string {
  const onWindows = DRIVE.test(folder) || DRIVE.test(path);
  if (!onWindows && TIDY.test(path)) return path;
  let whole = isAbsolute(path) || folder === "" ? path : `${folder}/${path}`;
  whole = whole.replace(/^~(?=[/\\]|$)/, (tilde) => HOME.exec(folder)?.[0] ?? tilde);
  // Git Bash writes C:\ as /c/.
  if (onWindows)
    whole = whole.replace(/^\/([a-z])\//i, "$1:/").replace(/^[a-z]:/, (drive) => drive.toUpperCase());
  const steps: string[] = [];
  for (const step of whole.split(onWindows ? /[/\\]/ : "/")) {
    if (step === ".." && steps.length > 0 && steps.at(-1) !== "..") steps.pop();
    else if (step !== "." && step !== "") steps.push(step);
  }
  // Two backslashes begin a network path, but only on Windows.
  const root = /^(?:\/|\\\\)/.exec(whole)?.[0] ?? "";
  if (DRIVE.test(whole)) return steps.join("\\");
  return (onWindows || root === "/" ? root : "") + steps.join("/");
}

/** On the wire the working folder is not known, so a relative path stands for any that ends with it. */
export function mayBeSameFile(a: string, b: string): boolean {
  const [short, long] = a.length < b.length ? [a, b] : [b, a];
  return a === b || (!isAbsolute(short) && long.replaceAll("\\", "/").endsWith(`/${short}`));
}

/**
 * The same for every spelling of a path, or of its end, which a label shows after "…". It starts with a slash, so that
 * comparing ends compares whole names.
 */
export function pathKey(file: string): string {
  const plain = file.toLowerCase().normalize().replaceAll("\\", "/");
  return `/${plain.replace(/^…?(?:\.?\/)?/, "")}`;
}
