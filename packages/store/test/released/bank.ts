// An app whose specs take secrets. `recordBank.ts` ran it on release 0.1, so it uses nothing that came later.
import { Effect, Layer, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { FieldMarking, Permission, ServiceSpec, SpecRegistry } from "effect-spec-agents"
import { Agent, Memory, Plan } from "effect-spec-agents/agent"
import { layerPrincipal, type ScriptedCall, scriptedModel } from "effect-spec-agents/testing"
import { SpecToolset } from "effect-spec-agents/tools"

export const table = "create table cards (id serial primary key, holder text, pin text, token text, cap int)"

const IsStaff = Permission.make(({ principal }) => principal.id === "sam")
const Card = Schema.Struct({ holder: Schema.String, pin: Schema.String, cap: Schema.Int })

/** Its presenter repeats the PIN, and its token is the server's own secret. Above 100, staff must approve. */
export class Issue extends ServiceSpec<Issue>()("issue", {
  description: "Issue a card.",
  reads: {
    holder: Schema.String,
    cap: Schema.Int,
    pin: FieldMarking.secret(Schema.String),
    token: FieldMarking.secret(Schema.String)
  },
  serverArguments: { bound: { token: () => "SECRET-token" } },
  presenter: Card
})
  .permissions(Permission.SignedIn)
  .approval({ by: IsStaff, when: ({ args }) => args.cap > 100 })
  .preview()
  .service(
    ({ args }) => SqlClient.use((sql) => sql<typeof Card.Type>`insert into cards ${sql.insert(args)} returning *`),
    ([card]) => card
  ) {}

export const specs = SpecRegistry.make(Issue)
const toolsets = [SpecToolset.make(specs)]

export const Teller = Agent.make("teller", { toolsets, capabilities: [Memory.make()] })
export const Planner = Agent.make("planner", { toolsets, capabilities: [Plan.make()] })

export const card = (holder: string, cap: number) => ({ holder, cap, pin: `SECRET-${holder}` })
export const issue = (holder: string, cap: number): ScriptedCall => ({ name: "issue", arguments: card(holder, cap) })
export const doing = (...calls: ReadonlyArray<ScriptedCall>) => JSON.stringify(calls)

/** A scripted model that makes the calls which its prompt lists. */
export const makeModel = () =>
  scriptedModel(({ prompt, results }) => (results.length > 0 ? "Done." : { calls: JSON.parse(prompt) }))

export const as = (id: string) => Effect.provide(layerPrincipal(id))
export const layer = (model: ReturnType<typeof makeModel>) => Layer.merge(specs.layer, model.layer)
