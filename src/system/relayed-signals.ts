// Passes lagan's signals on to a program that it started, so that the program gets each of them once.
//
// Ctrl-C goes to the whole process group, so the program has it already, and many take a second one for "quit".
// A signal sent to lagan alone must be passed on. Node does not say which kind it got, so an idle shell stands
// in the group as a witness: a signal that reached the shell has reached the program too.
import { spawn, type ChildProcess } from "node:child_process";

const SIGNALS = ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP"] as const;
/** Waits for its input to close. SIGQUIT is caught, as bash would ignore it and other shells would dump core. */
const WITNESS = 'trap "exit 3" QUIT; read line; exit 0';

/** Dismisses a witness, and gives the signal that ended it first, if one did. */
type Testimony = () => Promise<NodeJS.Signals | null>;

function startWitness(): Testimony {
  const shell = spawn("/bin/sh", ["-c", WITNESS], { env: {}, stdio: ["pipe", "ignore", "ignore"] });
  const seen = new Promise<NodeJS.Signals | null>((resolve) => {
    shell.on("error", () => resolve(null));
    shell.on("exit", (code, signal) => resolve(code === 3 ? "SIGQUIT" : signal));
  });
  return () => {
    shell.stdin.destroy();
    return seen;
  };
}

/** Starts a program with `start`, and relays signals to it until `ended` settles. */
export async function withRelayedSignals<T>(
  start: () => ChildProcess,
  ended: (child: ChildProcess) => Promise<T>,
): Promise<T> {
  let child: ChildProcess | undefined;
  let askWitness: Testimony | undefined;
  let relayed = Promise.resolve();
  // Two signals can be handled in either order, so what a witness saw is kept until that signal's turn.
  const sentToGroup = new Set<NodeJS.Signals | null>();
  const relay = (signal: NodeJS.Signals): void => {
    if (!askWitness) return;
    const seen = askWitness();
    askWitness = startWitness();
    relayed = relayed.then(async () => {
      sentToGroup.add(await seen);
      if (!sentToGroup.delete(signal)) child?.kill(signal);
    });
  };
  // Before the start, or a signal that came just after it would end lagan and leave the program running.
  for (const signal of SIGNALS) process.on(signal, relay);
  try {
    child = start();
    // Nothing is relayed on Windows. Its console tells every process, and `kill` would end the program outright.
    if (process.platform !== "win32") askWitness = startWitness();
    return await ended(child);
  } finally {
    for (const signal of SIGNALS) process.off(signal, relay);
    void askWitness?.();
  }
}
