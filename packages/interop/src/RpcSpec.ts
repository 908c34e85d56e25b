import type * as Rpc from "effect/rpc/Rpc"
import * as RpcSchema from "effect/rpc/RpcSchema"
import type * as Schema from "effect/Schema"
import { type Declaration as D, DeclarationError } from "effect-spec-agents"
import type { FieldsOf, Options, Start } from "./Adoption.ts"
import { adopt, type AnyOptions } from "./internal/adopt.ts"

const fromRpc = (rpc: Rpc.AnyWithProps, { middleware, ...options }: AnyOptions & { middleware?: "replaced" }) => {
  if (RpcSchema.isStreamSchema(rpc.successSchema)) {
    throw new DeclarationError(
      rpc._tag,
      'it streams, and a spec answers once; declare a SelectorSpec of kind "list", or an Rpc that gives an array.'
    )
  }
  if (rpc.middlewares.size > 0 && middleware !== "replaced") {
    const names = Array.from(rpc.middlewares, ({ key }) => key).join(", ")
    throw new DeclarationError(
      rpc._tag,
      `a spec does not run its middleware (${names}); do that work in permissions and seeds, then set middleware: "replaced".`
    )
  }
  return adopt(
    { name: rpc._tag, payload: rpc.payloadSchema, success: rpc.successSchema, failure: rpc.errorSchema },
    options
  )
}

/**
 * Declares a spec from an `effect/rpc` `Rpc`: its payload is read, its success is the allow-list, and its errors are declared.
 *
 * ```ts
 * class GetUser extends RpcSpec<GetUser>()(GetUserRpc, { description: "One user.", readOnly: true })
 *   .permissions(IsStaff)
 *   .handler(getUser) {}
 * ```
 */
export const RpcSpec: <Self>() => <
  P extends Omit<Rpc.AnyWithProps, "middlewares">,
  const Name extends string = P["_tag"],
  const Seeds extends D.Seeds = [],
  Bound extends NoInfer<keyof FieldsOf<P["payloadSchema"]>> = never,
  Withheld extends NoInfer<keyof FieldsOf<P["payloadSchema"]>> = never,
  ReadOnly extends boolean = false,
  Atomic extends boolean = true
>(
  rpc: P &
    (P["successSchema"] extends RpcSchema.Stream<Schema.Top, Schema.Top>
      ? "a streaming Rpc cannot be a spec; declare a list"
      : unknown),
  options: Options<Name, Seeds, Bound, Withheld, ReadOnly, Atomic> & {
    readonly description: string
  } & ([Rpc.Middleware<P>] extends [never]
      ? unknown
      : {
          /** Says that permissions and seeds do the work of the Rpc's middleware, which a spec does not run. */
          readonly middleware: "replaced"
        })
) => Start<
  Self,
  Name,
  P["payloadSchema"],
  P["successSchema"],
  P["errorSchema"],
  Seeds,
  Bound | Withheld,
  ReadOnly,
  Atomic
> = () => fromRpc as never
