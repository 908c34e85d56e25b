import * as Flag from "effect/cli/Flag"
import * as Option from "effect/Option"

type NumberFlag = (name: string, description: string) => Flag.Flag<number | undefined>

/** The first group of `pattern` holds the digits, and the second may hold a percent sign. */
const written =
  (metavar: string, pattern: RegExp, isAllowed: (value: number) => boolean, expected: string): NumberFlag =>
  (name, description) =>
    Flag.String(name).pipe(
      Flag.filterMap(
        (text) => {
          const [, digits, percent] = pattern.exec(text.trim()) ?? []
          return Option.liftPredicate(Number(digits) / (percent ? 100 : 1), isAllowed)
        },
        () => expected
      ),
      Flag.withMetavar(metavar),
      Flag.withDescription(description),
      Flag.optional,
      Flag.map(Option.getOrUndefined)
    )

export const positive: NumberFlag = written("N", /^(\d+)$/, (value) => value > 0, "a whole number above 0")

export const count: NumberFlag = written("N", /^(\d+)$/, (value) => value >= 0, "a whole number")

export const dollars: NumberFlag = written(
  "USD",
  /^\$?(\d*\.?\d+)$/,
  (value) => value > 0,
  "dollars above 0, such as 2.50"
)

export const share: NumberFlag = written(
  "RATE",
  /^(\d*\.?\d+) ?(%)?$/,
  (value) => value <= 1,
  "a share, such as 0.9 or 90%"
)

export const toggle = (name: string, description: string): Flag.Flag<boolean> =>
  Flag.Boolean(name).pipe(Flag.withoutNegation, Flag.withDescription(description), Flag.withDefault(false))

export const optional = (name: string, description: string): Flag.Flag<string | undefined> =>
  Flag.String(name).pipe(Flag.withDescription(description), Flag.optional, Flag.map(Option.getOrUndefined))
