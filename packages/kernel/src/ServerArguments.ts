/** The arguments that are not the caller's to give. They appear in no schema, and what a caller sends for them is dropped. */
export interface ServerArguments {
  /** Filled with these values. If one is `undefined` or `null`, the call is refused. */
  readonly bound?: Readonly<Record<string, unknown>> | undefined
  /** Left at their defaults. */
  readonly withheld?: ReadonlyArray<string> | undefined
}
