import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import {
  type AnySpec,
  CallContext,
  type Mount,
  NotFound,
  NotPermitted,
  Principal,
  type ServerArguments,
  ServiceValidationError,
  specInputSchema
} from "effect-spec-agents"
import { type Agent, AgentStore, Approvers, ListRoutines, Routines } from "effect-spec-agents/agent"
import { mayDecide } from "#agent"
import { ServedRoutes } from "#http"
import { invoke } from "#kernel"
import { Catalog, type Operation } from "../CatalogSpecs.ts"
import { featuresOf } from "./features.ts"
import { conversationRevision, tenantRevision } from "./revision.ts"
import { whoPasses } from "./wording.ts"

export interface Sources extends Pick<
  Mount.Options<AnySpec, never, never, never, never, never>,
  "isListed" | "serverArguments" | "maxPageSize"
> {
  readonly title?: string | undefined
  readonly prefix?: string | undefined
  readonly specs?: { readonly specs: ReadonlyArray<AnySpec> } | undefined
  readonly agents?: ReadonlyArray<Agent.Agent> | undefined
  readonly prompts?: Readonly<Record<string, ReadonlyArray<string> | undefined>> | undefined
}

const noApproval = () => new NotFound({ message: "There is no such approval." })

const make = Effect.fnUntraced(function* (sources: Sources) {
  const { title = "Console", prefix = "", agents = [], prompts, isListed, serverArguments, maxPageSize } = sources
  const specs = sources.specs?.specs ?? []
  const store = Option.getOrUndefined(yield* Effect.serviceOption(AgentStore))
  const host =
    store && (yield* Layer.build(Layer.provideMerge(Approvers.layer(agents), Layer.succeed(AgentStore, store))))
  const served = yield* ServedRoutes
  const routines = Option.getOrElse(yield* Effect.serviceOption(Routines), () => ({ agents, workflows: [] }))
  const schedulable = {
    agents: routines.agents.map(({ name }) => name),
    workflows: routines.workflows.map(({ name, arguments: args }) => ({
      name,
      inputSchema: args.jsonSchema() as Schema.JsonObject
    }))
  }
  const specNamed = (name: string) => specs.find(({ definition }) => definition.name === name)

  const isServed = (principal: Principal, spec: AnySpec) =>
    Effect.map(
      invoke(() => (isListed ? isListed({ name: spec.definition.name, spec, principal }) : true)),
      (verdict) => verdict === true
    )

  const describe = (spec: AnySpec, server: ServerArguments | undefined): Operation => {
    const { name, kind, description, summary, category, destructive, approval, ...rest } = spec.definition
    return {
      name,
      path: `${prefix}/specs/${name}`,
      kind,
      description,
      destructive,
      ...(summary !== undefined && { summary }),
      ...(category !== undefined && { category }),
      ...(approval !== undefined && { approval: whoPasses(approval) }),
      permissions: whoPasses(rest.permissions),
      preconditions: rest.preconditions.map(({ reason }) => reason),
      inputSchema: specInputSchema(spec, server, maxPageSize) as Schema.JsonObject
    }
  }

  return Catalog.of({
    overview: Effect.fnUntraced(function* (principal) {
      const { id, tenantId } = principal
      const hasRoutines = specs.includes(ListRoutines) && (yield* isServed(principal, ListRoutines))
      const hasSpecs = Option.isSome(yield* Effect.findFirst(specs, (spec) => isServed(principal, spec)))
      return {
        title,
        user: { id, ...(tenantId !== undefined && { tenantId }) },
        agents: agents.map(({ name }) => ({ name, prompts: prompts?.[name] ?? [] })),
        features: [
          ...(yield* featuresOf(served)),
          ...(hasSpecs ? (["specs"] as const) : []),
          ...(hasRoutines ? (["routines"] as const) : [])
        ],
        schedulable: hasRoutines ? schedulable : { agents: [], workflows: [] }
      }
    }),

    revision: Effect.fnUntraced(function* ({ ownerId, id }) {
      const call = yield* CallContext
      const isOne = ownerId !== undefined && id !== undefined
      const admits = served.get(isOne ? "/oversight/conversations/:ownerId/:id" : "/oversight/conversations")
      if (!store || !admits || !(yield* admits(isOne ? { ownerId, id } : {}, call))) return yield* new NotPermitted()
      return yield* isOne ? conversationRevision(store, ownerId, id) : tenantRevision(store)
    }),

    operations: (principal) =>
      Effect.zipWith(
        Effect.filter(specs, (spec) => isServed(principal, spec)),
        invoke(() => serverArguments?.(principal)),
        (listed, servers) => listed.map((spec) => describe(spec, servers?.[spec.definition.name]))
      ),

    // An agent sees no more than a client does, so its view can be made from the client's, with no second call.
    agentView: Effect.fnUntraced(function* (principal, name, json) {
      const spec = specNamed(name)
      if (!spec || !(yield* isServed(principal, spec)))
        return yield* new NotFound({ message: "There is no such spec." })
      const { output } = spec.definition
      const value = yield* Effect.catch(output.parse(json), () =>
        Effect.fail(ServiceValidationError.at(["output"], `Expected an output of ${name}, as it was received.`))
      )
      return yield* output.encode(value, "agent")
    }),

    approvalForm: Effect.fnUntraced(function* (principal, id) {
      if (!host) return yield* noApproval()
      const asCaller = Effect.provideContext(Context.add(host, Principal, principal))
      const approval = yield* asCaller(AgentStore.use(({ approvals }) => approvals.get(id))).pipe(
        Effect.catch((error) => (error instanceof NotFound ? Effect.fail(noApproval()) : Effect.die(error)))
      )
      const { fixed, owner } = approval
      if (!(yield* asCaller(mayDecide(approval)))) {
        return owner.id === principal.id ? { mayDecide: false, fixed } : yield* noApproval()
      }
      const spec = specNamed(approval.tool)
      const tool =
        approval.agent === undefined
          ? spec && { description: spec.definition.description, inputSchema: specInputSchema(spec) }
          : agents.find(({ name }) => name === approval.agent)?.tools.find(({ name }) => name === approval.tool)
      return {
        mayDecide: true,
        fixed,
        ...(tool && { description: tool.description, inputSchema: tool.inputSchema as Schema.JsonObject })
      }
    })
  })
})

export const layerCatalog = (sources: Sources): Layer.Layer<Catalog> =>
  Layer.provide(Layer.effect(Catalog, make(sources)), ServedRoutes.layer)
