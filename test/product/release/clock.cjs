// Stops a child's clock at FIXED_NOW, in epoch milliseconds.
const now = Number(process.env.FIXED_NOW);

globalThis.Date = new Proxy(Date, {
  construct: (RealDate, args, target) => Reflect.construct(RealDate, args.length > 0 ? args : [now], target),
  get: (RealDate, key) => (key === "now" ? () => now : RealDate[key]),
});
