import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as Arguments from "../../Arguments.ts"
import * as Output from "../../Output.ts"
import { defaultLimit, defaultMaxLimit } from "../../OutputPage.ts"
import * as Presenter from "../../Presenter.ts"
import { annotated } from "../schema/marks.ts"
import { atField, atItems, inTurn } from "../standard/parsing.ts"
import type { Args, Draft } from "./draft.ts"
import type { Parameters } from "./parameters.ts"
import { type Presenting, presentingOf } from "./presenterOf.ts"

/** How rows leave. */
export interface View {
  readonly output: Output.Output<unknown>
  readonly presenter: Presenting
}

/** What a spec takes and gives, compiled once. */
export interface Signature extends View {
  readonly input: Arguments.Arguments<Args>
  /** How a preview shows a row. */
  readonly preview: View | undefined
  readonly readNames: ReadonlyArray<string>
  readonly shapeNames: ReadonlyArray<string>
  readonly maxLimit: number
}

const Cursor = annotated(Schema.String, { kind: "trusted" })
const Positive = Schema.Int.check(Schema.isGreaterThanOrEqualTo(1))
const Count = Schema.Boolean.annotate({
  description: 'False is quicker on a long list, but "totalPages" then counts no further than the next page.',
  default: true
})

/** Their defaults are only advertised. Paging applies them. */
const pageFields = ({ sorts = [], defaultOrdering, paging }: Draft, maximum: number): Schema.Struct.Fields => {
  // The maximum is advertised, and a larger limit is clamped rather than refused.
  const Limit = Positive.check(Schema.makeFilter(() => true, { toJsonSchema: () => ({ maximum }) }))
  const Ordering = Schema.Array(Schema.Literals(sorts.flatMap((name) => [name, `-${name}`]))).annotate({
    description: 'Sort names, most significant first. A leading "-" sorts descending.',
    default: defaultOrdering
  })
  const fields = {
    ...(paging === "cursor"
      ? { cursor: Schema.String.annotate({ description: 'The "nextCursor" of the page before.' }) }
      : { page: Positive.annotate({ description: "Which page, from 1.", default: 1 }) }),
    limit: Limit.annotate({ description: "Items per page.", default: Math.min(defaultLimit, maximum) }),
    ...(paging === "optional-count" && { count: Count }),
    ...(sorts.length > 0 && { ordering: Ordering })
  }
  return Record.map<string, Schema.Constraint, Schema.Constraint>(fields, Schema.optionalKey)
}

const asOptional = (schema: Schema.Constraint): Schema.Constraint =>
  SchemaAST.isOptional(SchemaAST.toEncoded(schema.ast)) ? schema : Schema.optionalKey(schema)

const Nothing = Presenter.make(Schema.Struct({}), () => ({}))

export const signatureOf = (draft: Draft, parameters: Parameters): Signature => {
  const { name, kind, bulk = false, maxLimit = defaultMaxLimit } = draft
  const reads = { ...parameters.reads.fields, ...Record.map(parameters.filters.fields, asOptional) }
  const shapes = parameters.shapes.fields
  const parsers = [
    ...parameters.reads.parsers.map((parse) => (bulk ? atField("items", atItems(parse)) : parse)),
    ...parameters.filters.parsers,
    ...parameters.shapes.parsers
  ]
  const parse = parsers.length > 0 ? inTurn(parsers) : undefined
  const fields = {
    ...(bulk ? { items: Schema.Array(Schema.Struct(reads)).check(Schema.isMinLength(1)) } : reads),
    ...shapes,
    ...(kind === "list" && pageFields(draft, maxLimit))
  }
  const presenter = presentingOf(name, draft.presenter ?? Nothing)
  const items = Schema.Array(presenter.output)
  const output =
    kind === "list"
      ? draft.paging === "cursor"
        ? Schema.Struct({ items, hasNext: Schema.Boolean, nextCursor: Schema.optionalKey(Cursor) })
        : Schema.Struct({ items, page: Positive, totalPages: Positive, hasNext: Schema.Boolean })
      : bulk
        ? Schema.Struct({ items })
        : presenter.output
  const shown = draft.preview?.presenter ? presentingOf(name, draft.preview.presenter) : presenter
  return {
    preview: draft.preview && { presenter: shown, output: Output.make(name, shown.output) as View["output"] },
    input: Arguments.make(name, Schema.Struct(fields), { bulk, parse }) as Signature["input"],
    output: Output.make(name, output) as Signature["output"],
    presenter,
    readNames: Object.keys(reads),
    shapeNames: Object.keys(shapes),
    maxLimit
  }
}
