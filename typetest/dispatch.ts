// Each `@ts-expect-error` is an assertion: the type checker fails if the line under it ever compiles.
import { Context, type Effect, Schema } from "effect"
import { type CurrentPrincipal, type KernelError, Permission, ServiceSpec } from "effect-spec-agents"
import { expectTypeOf } from "vitest"
import { admit, type Admitted, type Permitted } from "../packages/kernel/src/internal/dispatch/checks.ts"
import type { Dispatch } from "../packages/kernel/src/internal/dispatch/dispatch.ts"
import { passGate } from "../packages/kernel/src/internal/dispatch/gate.ts"
import { serve } from "../packages/kernel/src/internal/dispatch/serve.ts"

class Tenant extends Context.Service<Tenant, { readonly name: string }>()("Tenant") {}
const presenter = Schema.Struct({ name: Schema.String })

class Rename extends ServiceSpec<Rename>()("rename", {
  description: "Rename.",
  reads: { name: Schema.String },
  presenter,
  seeds: [Tenant]
})
  .permissions(Permission.SignedIn)
  .service(() => Tenant) {}

// A spec's service is typed as its class is.
declare const service: Rename["Service"]
expectTypeOf(service.dispatch({ name: "a" })).toEqualTypeOf<
  Effect.Effect<{ readonly name: string }, KernelError, Tenant | CurrentPrincipal>
>()
// @ts-expect-error The argument is a string.
service.dispatch({ name: 5 })
// @ts-expect-error The seed is missing.
export const unseeded: Effect.Effect<unknown, unknown, CurrentPrincipal> = service.dispatch({ name: "a" })

// A preview needs a service that writes in the transaction.
const write = () => Promise.resolve({ name: "a" })
const options = { description: "A write.", presenter }
ServiceSpec<unknown>()("a", options).permissions(Permission.SignedIn).service(write)
// @ts-expect-error A Promise cannot reach the transaction.
ServiceSpec<unknown>()("a", options).permissions(Permission.SignedIn).preview().service(write)
ServiceSpec<unknown>()("a", { ...options, inTransaction: true })
  .permissions(Permission.SignedIn)
  .preview()
  .service(write)

// No step of dispatch can be left out or moved.
declare const [call, permitted, admitted]: [Dispatch, Permitted, Admitted]
// @ts-expect-error No row is looked up before the operation is permitted.
admit(call, permitted.decoded)
// @ts-expect-error Nobody is asked before every check has passed.
passGate(call, permitted)
// @ts-expect-error No service runs before its gate has opened.
serve(call, admitted)
