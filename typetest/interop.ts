// Each `@ts-expect-error` is an assertion: the type checker fails if the line under it ever compiles.
import { generateText, type LanguageModel as SdkModel } from "ai"
import { Context, Effect, Layer, ManagedRuntime, type Option, Schema, type Scope } from "effect"
import {
  type CurrentPrincipal,
  type KernelError,
  Permission,
  SpecRegistry,
  type Transactor,
  Unrestricted
} from "effect-spec-agents"
import { SpecTools } from "effect-spec-agents/ai-sdk"
import { type Adoption, RpcSpec, SpecToolkit, ToolSpec } from "effect-spec-agents/interop"
import { type AiError, LanguageModel, Tool } from "effect/ai"
import { Rpc, RpcMiddleware } from "effect/rpc"
import { expectTypeOf } from "vitest"

class User extends Schema.Class<User>("User")({ id: Schema.Int }) {}
class Gone extends Schema.TaggedError<Gone>()("Gone", {}) {}
class Undeclared extends Schema.TaggedError<Undeclared>()("Undeclared", {}) {}
class Users extends Context.Service<Users, { readonly find: (id: number) => Effect.Effect<User, Gone> }>()("Users") {}
class Tenant extends Context.Service<Tenant, { readonly name: string }>()("Tenant") {}
class Auth extends RpcMiddleware.Service<Auth>()("Auth") {}

const description = "A user."
const GetUserRpc = Rpc.make("GetUser", { payload: { id: Schema.Int }, success: User, error: Gone })

// An Rpc's types carry over.

class GetUser extends RpcSpec<GetUser>()(GetUserRpc, { description, readOnly: true, seeds: [Tenant] })
  .permissions(Permission.make(({ args }) => Tenant.useSync(() => args.id > 0)))
  .handler(({ id }) => Users.use((users) => users.find(id))) {}

expectTypeOf(GetUser.definition.name).toEqualTypeOf<"GetUser">()
expectTypeOf(GetUser.layer).toEqualTypeOf<Layer.Layer<GetUser, never, Users>>()
expectTypeOf(GetUser.dispatch({ id: 1 })).toEqualTypeOf<
  Effect.Effect<User, KernelError | Gone, GetUser | Tenant | CurrentPrincipal>
>()
// @ts-expect-error the payload is typed
GetUser.dispatch({ id: "1" })

const start = RpcSpec<unknown>()(GetUserRpc, { description })
// @ts-expect-error no permissions
start.handler(() => Effect.die("unreachable"))
// @ts-expect-error not finished
SpecRegistry.make(start.permissions(Unrestricted))
// @ts-expect-error there is no row to check
start.permissions(Permission.row<User>(({ instance }) => instance.id > 0))
// @ts-expect-error an error that the Rpc does not declare
start.permissions(Unrestricted).handler(() => Effect.fail(new Undeclared()))
// @ts-expect-error a result that is not its success
start.permissions(Unrestricted).handler(() => Effect.succeed("user"))
// @ts-expect-error an Rpc has no description of its own
RpcSpec<unknown>()(GetUserRpc, {})
// @ts-expect-error a stream
RpcSpec<unknown>()(Rpc.make("Watch", { success: User, stream: true }), { description })
// @ts-expect-error its middleware would be dropped
RpcSpec<unknown>()(GetUserRpc.middleware(Auth), { description })
RpcSpec<unknown>()(GetUserRpc.middleware(Auth), { description, middleware: "replaced" })
// @ts-expect-error a server argument that the payload lacks
RpcSpec<unknown>()(GetUserRpc, { description, serverArguments: { bound: { userId: () => 1 } } })

class Me extends RpcSpec<Me>()(GetUserRpc, { description, name: "me", serverArguments: { bound: { id: () => 1 } } })
  .permissions(Unrestricted)
  .handler(({ id }) => Effect.succeed(new User({ id }))) {}

expectTypeOf(Me.definition.name).toEqualTypeOf<"me">()
expectTypeOf(Me.layer).toEqualTypeOf<Layer.Layer<Me, never, Transactor>>()
expectTypeOf(Me.dispatch()).toEqualTypeOf<Effect.Effect<User, KernelError | Gone, Me>>()

// A success that is no object is the output's `value`.

declare const outputOf: <S extends Schema.Top>(success: S) => Adoption.OutputOf<S>
expectTypeOf(outputOf(Schema.Void)).toEqualTypeOf<{}>()
expectTypeOf(outputOf(Schema.Struct({ id: Schema.Int }))).toEqualTypeOf<{ readonly id: number }>()
expectTypeOf(outputOf(Schema.Array(User))).toEqualTypeOf<{ readonly value: ReadonlyArray<User> }>()
expectTypeOf(outputOf(Schema.NullOr(User))).toEqualTypeOf<{ readonly value: User | null }>()
expectTypeOf(outputOf(Schema.Option(User))).toEqualTypeOf<{ readonly value: Option.Option<User> }>()
expectTypeOf(outputOf(Schema.Date)).toEqualTypeOf<{ readonly value: Date }>()

// So do a Tool's.

const ForecastTool = Tool.make("forecast", {
  description,
  parameters: Schema.Struct({ city: Schema.String }),
  success: Schema.String,
  failure: Gone
})

class Forecast extends ToolSpec<Forecast>()(ForecastTool, { atomic: false })
  .permissions(Permission.SignedIn)
  .handler(({ city }, { principal }) => Effect.succeed(city + principal.id)) {}

expectTypeOf(Forecast.layer).toEqualTypeOf<Layer.Layer<Forecast>>()
expectTypeOf(Forecast.dispatch({ city: "Oslo" })).toEqualTypeOf<
  Effect.Effect<{ readonly value: string }, KernelError | Gone, Forecast | CurrentPrincipal>
>()
// @ts-expect-error no permissions
ToolSpec<unknown>()(ForecastTool).handler(() => Effect.succeed("rain"))

// A toolkit needs the specs and their seeds, and a call through it needs only the model.

const registry = SpecRegistry.make(GetUser, Forecast)
const tenant = Layer.succeed(Tenant, { name: "acme" })

const unseeded = SpecToolkit.make(registry)
const seeded = SpecToolkit.make(registry, { callSeeds: () => tenant })
expectTypeOf<Effect.Services<typeof unseeded>>().toEqualTypeOf<GetUser | Forecast | Tenant | Scope.Scope>()
expectTypeOf<Effect.Services<typeof seeded>>().toEqualTypeOf<GetUser | Forecast | Scope.Scope>()
// @ts-expect-error no such spec
SpecToolkit.make(registry, { needsApproval: ({ name }) => name === "forcast" })

declare const bound: SpecToolkit.Bound<"GetUser" | "forecast">
const reply = Effect.provide(LanguageModel.generateText({ prompt: "", toolkit: bound.toolkit }), bound.handlers)
expectTypeOf<Effect.Services<typeof reply>>().toEqualTypeOf<LanguageModel.LanguageModel>()
expectTypeOf<Effect.Error<typeof reply>>().toEqualTypeOf<AiError.AiError>()

// The AI SDK's tools need the same of their Layer or runtime.

declare const users: Layer.Layer<Users, Error>
declare const model: SdkModel
const App = Layer.provide(registry.layer, users)

const specs = await SpecTools.make(registry, App, { callSeeds: () => tenant })
await SpecTools.make(registry, ManagedRuntime.make(Layer.merge(App, tenant)))
// @ts-expect-error a missing seed
await SpecTools.make(registry, App)
// @ts-expect-error a missing seed
await SpecTools.make(registry, ManagedRuntime.make(App))
// @ts-expect-error a missing service
await SpecTools.make(registry, registry.layer, { callSeeds: () => tenant })
// @ts-expect-error no principal
await specs.forPrincipal()

const { staticToolResults } = await generateText({ model, prompt: "", tools: await specs.forPrincipal({ id: "ada" }) })
expectTypeOf(staticToolResults[0]!.toolName).toEqualTypeOf<"GetUser" | "forecast">()
expectTypeOf(staticToolResults[0]!.output).toEqualTypeOf<Schema.JsonObject>()
