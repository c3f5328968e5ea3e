import { parentPort, workerData } from "node:worker_threads";
import { takeJobs, type Queue } from "./scan-queue.ts";

parentPort?.postMessage(takeJobs(workerData as Queue));
