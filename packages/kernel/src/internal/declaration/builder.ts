import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { DeclarationError } from "../../Errors.ts"
import { checkRoute } from "../../Route.ts"
import type { AnySpec, SpecService, SpecTypes } from "../../Spec.ts"
import type { SpecDefinition } from "../../SpecDefinition.ts"
import { Unrestricted } from "../../Unrestricted.ts"
import { makeDispatcher } from "../dispatch/makeDispatcher.ts"
import { type Draft, serverArgumentsOf } from "./draft.ts"
import { parametersOf } from "./parameters.ts"
import { review, reviewOptions } from "./review.ts"
import { type Signature, signatureOf } from "./signature.ts"

// The stages' types live in ServiceSpec.ts and SelectorSpec.ts. This is the untyped machine behind them.

const definitionOf = (draft: Draft, { input, output, maxLimit }: Signature): SpecDefinition => ({
  name: draft.name,
  kind: draft.kind,
  description: draft.description,
  tags: draft.tags ?? [],
  summary: draft.summary,
  confirm: draft.confirm,
  category: draft.category,
  destructive: draft.kind === "service" && draft.destructive !== false,
  idempotent: draft.kind !== "service" || draft.idempotent === true,
  audited: draft.kind === "service" || draft.audited === true,
  errors: draft.errors ?? [],
  seeds: draft.seeds ?? [],
  permissions: draft.permissions === Unrestricted ? "anyone" : draft.permissions.description,
  unrestricted: draft.permissions === Unrestricted,
  preconditions: draft.preconditions.map(({ code, reason, status = 409 }) => ({ code, reason, status })),
  route: draft.route,
  approval: draft.approval?.by.description,
  previews: draft.preview !== undefined,
  callsOutside: draft.outside !== undefined,
  paging:
    draft.kind === "list"
      ? { mode: draft.paging === "cursor" ? "cursor" : "page", sorts: draft.sorts ?? [], maxLimit }
      : undefined,
  inputSchema: (mount) => input.jsonSchema(serverArgumentsOf(draft, mount)),
  inputToJson: input.toJson,
  mask: input.mask,
  hasSecrets: input.hasSecrets,
  conceal: input.conceal,
  output
})

const drafts = new WeakMap<SpecDefinition, Draft>()

export const draftOf = (spec: AnySpec): Draft => drafts.get(spec.definition)!

let count = 0

const build = (draft: Draft): AnySpec => {
  const parameters = parametersOf(draft)
  review(draft, parameters)
  const signature = signatureOf(draft, parameters)
  const definition = definitionOf(draft, signature)
  checkRoute(definition, definition.inputSchema())
  drafts.set(definition, draft)
  // The count keeps two specs of one name from answering for each other.
  const key = Context.Service<unknown, SpecService<SpecTypes>>()(`effect-spec-agents/Spec/${draft.name}#${++count}`)
  // A write whose output cannot be read back must not commit.
  const { decode } = signature.output
  const service = Effect.map(makeDispatcher(draft, signature, definition), (dispatcher) => ({
    dispatch: (args?: unknown) => Effect.flatMap(dispatcher.dispatchAudited(args, {}, decode), decode),
    "~dispatcher": dispatcher
  }))
  return Object.assign(key, {
    definition,
    layer: Layer.effect(key, service),
    dispatch: (args: unknown) => Effect.flatMap(key, (service) => service.dispatch(args))
  }) as unknown as AnySpec
}

/** A stage that says what it lacks when JavaScript extends it. Only a bound class lets `prototype` be a getter. */
const unfinished = (draft: Draft, methods: object): object =>
  Object.defineProperty(Object.assign(class {}.bind(null), methods), "prototype", {
    get: () => {
      const rest = draft.kind === "service" ? ".permissions(), then .service()" : ".selector(), then .permissions()"
      throw new DeclarationError(draft.name, `it is not finished; it needs ${rest}.`)
    }
  })

const stages = (draft: Draft): object => {
  const next = (change: Partial<Draft>) => stages({ ...draft, ...change })
  // Code that is run unchecked could give a second, and dropping a check would let people in.
  const sole = <A>(stage: "lookup" | "permissions" | "approval", given: ReadonlyArray<A>): A => {
    if (given.length <= 1 && draft[stage] === undefined) return given[0]!
    const cure = stage === "permissions" ? "join them with Permission.allOf or anyOf" : "combine them into one"
    throw new DeclarationError(draft.name, `it has two ${stage === "permissions" ? "checks" : `${stage}s`}; ${cure}.`)
  }
  if (draft.kind !== "service") {
    return unfinished(draft, {
      selector: (lookup: NonNullable<Draft["lookup"]>) =>
        unfinished(draft, {
          permissions: (...checks: Array<Draft["permissions"]>) =>
            build({ ...draft, lookup, permissions: sole("permissions", checks) })
        })
    })
  }
  return unfinished(draft, {
    instance: (...lookups: Array<NonNullable<Draft["lookup"]>>) => next({ lookup: sole("lookup", lookups) }),
    permissions: (...checks: Array<Draft["permissions"]>) => next({ permissions: sole("permissions", checks) }),
    validate: (...more: Draft["validators"]) => next({ validators: [...draft.validators, ...more] }),
    precondition: (...more: Draft["preconditions"]) => next({ preconditions: [...draft.preconditions, ...more] }),
    approval: (...approvals: Array<NonNullable<Draft["approval"]>>) => next({ approval: sole("approval", approvals) }),
    subject: (type: string, id: Draft["subjects"][number]["id"]) =>
      next({ subjects: [...draft.subjects, { type, id }] }),
    preview: (preview: Draft["preview"] = {}) => next({ preview }),
    outside: ({ intent, ...outside }: NonNullable<Draft["outside"]> & { intent: NonNullable<Draft["service"]> }) =>
      build({ ...draft, service: intent, outside }),
    service: (service: NonNullable<Draft["service"]>, refetch?: Draft["refetch"]) =>
      build({ ...draft, service, ...(refetch && { refetch }) })
  })
}

export const declare = (family: "service" | "selector"): never =>
  (() => (name: string, options: Draft) => {
    reviewOptions(family, name, options)
    const kind = family === "service" ? "service" : options.kind
    return stages({ ...options, name, kind, validators: [], preconditions: [], subjects: [] })
  }) as never
