import * as Schema from "effect/Schema"
import { CallContext } from "../../CallContext.ts"
import { DeclarationError } from "../../Errors.ts"
import { checkName } from "../../Name.ts"
import { nearestNames } from "../../Nearest.ts"
import { Principal } from "../../Principal.ts"
import { checkServerArguments } from "../../ServerArguments.ts"
import { Unrestricted } from "../../Unrestricted.ts"
import { type Draft, isAsync } from "./draft.ts"
import { isCheck } from "./isCheck.ts"
import type { Parameters } from "./parameters.ts"

const repeated = (names: ReadonlyArray<string>): string | undefined =>
  names.find((name, at) => names.indexOf(name) !== at)

function* problems(draft: Draft, parameters: Parameters): Generator<string> {
  const { kind, permissions, sorts = [] } = draft
  if (!["service", "one", "list"].includes(kind)) yield 'a selector needs a kind; set it to "one" or "list".'
  if (!draft.description) yield "it has no description; say what it does."
  if (kind !== "service" && !draft.presenter) yield "it has no presenter; give it a Schema of what may leave."

  if (permissions !== Unrestricted && !isCheck(permissions)) {
    yield "it has no permissions; call .permissions() with a check, or with Unrestricted."
  } else if (permissions !== Unrestricted && permissions.needsInstance && !draft.lookup) {
    yield "a check looks at the row, but none is looked up; add .instance() before .permissions()."
  }
  if (draft.approval && (!isCheck(draft.approval.by) || draft.approval.by.needsInstance)) {
    yield "approval.by must look at the principal alone; make it with Permission.make, and ask about the row in approval.when."
  }
  for (const { type, id } of draft.subjects) {
    if (typeof type !== "string" || !/^[\w.-]{1,64}$/.test(type))
      yield 'a subject\'s type must be a name of up to 64 characters, such as "reservation".'
    if (typeof id !== "function" && typeof id?.created !== "function")
      yield `the subject "${type}" has no id; give it a function, or { created } for a new row.`
  }
  if (draft.bulk && draft.atomic === false) yield "a bulk service commits all or none; remove atomic: false."
  if (draft.outside) {
    const step = (["find", "state", "call", "settle", "refused"] as const).find((name) => !draft.outside![name])
    if (step || !draft.service) yield `outside has no ${step ?? "intent"}; give it all six steps.`
    if (draft.bulk) yield "a bulk service commits all or none, which outside calls cannot; remove bulk."
    if (draft.atomic === false) yield "an intent needs a transaction; remove atomic: false."
  }
  if (draft.preview && draft.atomic === false) yield "a preview must be rolled back; remove atomic: false."
  if (draft.inTransaction && draft.atomic === false)
    yield "it cannot be in a transaction that is not opened; remove atomic: false."
  if (draft.preview && isAsync(draft.service) && !draft.inTransaction) {
    yield "a preview would really write, since an async service cannot reach the transaction; write through Async.use or an ORM's adapter, remove .preview(), or say inTransaction: true if it does write there."
  }
  if (draft.preview && !draft.preview.presenter && !draft.presenter)
    yield "its preview would show nothing; give .preview() a presenter."

  if (draft.errors?.some((error) => !Schema.isSchema(error))) {
    yield "a declared error has no Schema; make it with Schema.TaggedError."
  }

  const [reads, shapes] = [
    [...Object.keys(parameters.reads.fields), ...Object.keys(parameters.filters.fields)],
    Object.keys(parameters.shapes.fields)
  ]
  if (repeated(reads)) yield `"${repeated(reads)}" is both a read and a filter; keep one.`
  if (repeated([...reads, ...shapes]))
    yield `"${repeated([...reads, ...shapes])}" is both a read and a shape; rename one.`
  if (draft.bulk && [...reads, ...shapes].includes("items")) yield '"items" is reserved on a bulk service; rename it.'
  if (kind === "list") {
    const paging = draft.paging ?? "page"
    if (!["page", "optional-count", "cursor"].includes(paging))
      yield 'paging must be "page", "optional-count" or "cursor".'
    for (const name of [...(paging === "optional-count" ? ["page", "count"] : [paging]), "limit", "ordering"]) {
      if (reads.includes(name)) yield `"${name}" is reserved on a list; rename the read.`
      if (shapes.includes(name)) yield `"${name}" is reserved on a list; rename the shape.`
    }
    if (sorts.some((name) => name.startsWith("-"))) yield 'a sort name starts with "-"; declare it without.'
    const unknown = draft.defaultOrdering?.find((name) => !sorts.includes(name.replace(/^-/, "")))
    if (unknown) yield `defaultOrdering has "${unknown}"; add that name to sorts.`
    if (!Number.isSafeInteger(draft.maxLimit ?? 1) || (draft.maxLimit ?? 1) < 1)
      yield "maxLimit must be an integer of at least 1."
  } else {
    const option = (["paging", "filters", "sorts", "defaultOrdering", "maxLimit"] as const).find(
      (name) => draft[name] !== undefined
    )
    if (option) yield `only a list has ${option}; remove it, or set kind: "list".`
  }

  const seed = repeated([Principal, CallContext, ...(draft.seeds ?? [])].map(({ key }) => key))
  if (seed)
    yield `the seed ${seed} has two sources; list a seed once, and leave out Principal and CallContext, which every call has.`
}

/** Throws the first mistake in a declaration. */
export const review = (draft: Draft, parameters: Parameters): void => {
  checkName(draft.name)
  checkServerArguments(draft.name, draft.serverArguments)
  for (const problem of problems(draft, parameters)) throw new DeclarationError(draft.name, problem)
}

const stages = [
  "instance",
  "selector",
  "permissions",
  "validate",
  "precondition",
  "approval",
  "subject",
  "preview",
  "outside",
  "service"
]
const common = "description reads shapes presenter errors seeds serverArguments route tags summary confirm category"
const optionsOf = {
  service: `${common} destructive idempotent atomic inTransaction bulk`.split(" "),
  selector: `${common} kind audited paging filters sorts defaultOrdering maxLimit`.split(" ")
}

/** Throws on an option that would be ignored, since it may be a guard that its author counts on. */
export const reviewOptions = (family: keyof typeof optionsOf, name: string, options: object): void => {
  const key = Object.keys(options).find((key) => !optionsOf[family].includes(key))
  if (key === undefined) return
  const [nearest] = nearestNames(key, [...optionsOf[family], ...stages], 1)
  throw new DeclarationError(
    name,
    stages.includes(nearest!)
      ? `${key} is not an option; call .${nearest}() after the options.`
      : `a ${family} has no option "${key}"; the nearest is "${nearest}".`
  )
}
