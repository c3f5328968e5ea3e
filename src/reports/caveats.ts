// What a report says of the input that it could not use.

export interface Caveats {
  /** Damage that was read past, such as a torn line. */
  readonly warnings: readonly string[];
  /** Files and folders that could not be read, each with its cause. The report lacks their figures. */
  readonly unreadable: readonly string[];
}
