// The entry point of a worker thread that takes part in scan-queue.ts's scan.
import { parentPort, workerData } from "node:worker_threads";
import { takeJobs, type Queue } from "./scan-queue.ts";

parentPort?.postMessage(takeJobs(workerData as Queue));
