// jstat ships no types. This is the part that lagan uses.
declare module "jstat" {
  const jStat: {
    readonly studentt: { inv(probability: number, degreesOfFreedom: number): number };
    inv(matrix: number[][]): number[][];
    combinationln(n: number, k: number): number;
  };
  export default jStat;
}
