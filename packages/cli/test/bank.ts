import { Effect, Layer, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { FieldMarking, Permission, ServiceSpec, SpecRegistry } from "effect-spec-agents"
import { Agent, SpecCapability } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { scriptedModel } from "effect-spec-agents/testing"
import { Tool } from "effect-spec-agents/tools"

const Deposit = ServiceSpec()("deposit", {
  description: "Pay in.",
  reads: { cents: Schema.Int, owner: Schema.String },
  serverArguments: { bound: { owner: ({ principal }) => principal.id } }
})
  .permissions(Permission.SignedIn)
  .service(({ args }) =>
    SqlClient.use((sql) => sql`update accounts set cents = cents + ${args.cents} where owner = ${args.owner}`)
  )

const SetPassword = ServiceSpec()("set_password", {
  description: "Change the password.",
  reads: { login: Schema.Struct({ hint: Schema.String, password: FieldMarking.secret(Schema.String) }) }
})
  .permissions(Permission.SignedIn)
  .service(({ args, principal }) =>
    SqlClient.use((sql) => sql`update accounts set password = ${args.login.password} where owner = ${principal.id}`)
  )

export const specs = SpecRegistry.make(Deposit, SetPassword)

const sendMail = Tool.make("send_mail", {
  description: "Mail the customer.",
  parameters: { text: Schema.String },
  handler: ({ text }) => ({ sent: text })
})

export const Teller = Agent.make("teller", {
  capabilities: [SpecCapability.make(specs)],
  tools: [sendMail],
  retry: { baseDelay: 0 }
})

const Accounts = Layer.effectDiscard(
  Effect.gen(function* () {
    const sql = yield* SqlClient
    yield* sql`create table if not exists accounts (owner text primary key, cents int not null, password text)`
    yield* sql`insert into accounts values ('ada', 100, null) on conflict do nothing`
  })
)

/** An app with a table of its own on `store`, whose model follows a script. */
export const bank = (store, script, agents = [Teller]) =>
  App.make({
    specs,
    agents,
    layer: Layer.provideMerge(Layer.merge(specs.layer, Accounts), store),
    model: scriptedModel(script).layer
  })

export const deposit = (cents: unknown) => ({ name: "deposit", arguments: { cents } })
