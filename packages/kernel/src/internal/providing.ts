/** A Layer that the compiler asks for by this name lacks `Services`. */
export interface MissingLayer<Services> {
  readonly "merge in a Layer that provides": Services
}

/** A Layer that the compiler asks for by this name needs `Services` to be built. */
export interface UnmetNeed<Services> {
  readonly "use Layer.provideMerge to give this Layer": Services
}

/** Holds a Layer to providing all that is `Needed` and needing nothing, with an error that names only what is lacking. */
export type Providing<Needed, Provided, Unmet> = [Unmet] extends [never]
  ? [Exclude<Needed, Provided>] extends [never]
    ? unknown
    : MissingLayer<Exclude<Needed, Provided>>
  : UnmetNeed<Unmet>
