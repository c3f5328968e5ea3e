import { machinesNote, type OfMachines } from "../../reports/machines.ts";
import { paint, paragraph } from "../terminal.ts";

export const machinesLines = (report: OfMachines, now: number): string[] =>
  machinesNote(report, now).flatMap((note) => ["", paint.dim(paragraph(note))]);
