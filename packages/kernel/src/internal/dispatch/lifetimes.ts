import { Clock } from "effect/Clock"
import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import * as References from "effect/References"
import { Scope } from "effect/Scope"
import { ParentSpan } from "effect/Tracer"
import { CallContext, CurrentOrigin } from "../../CallContext.ts"
import { Principal } from "../../Principal.ts"
import { Progress } from "../../Progress.ts"
import { Lifted } from "../sql/loginRole.ts"
import { Secured } from "../sql/security.ts"
import { Enclosure, NestedKeys } from "./nesting.ts"

/** What belongs to a call, even if it happened to be around when the Layer was built. */
const perCall: ReadonlyArray<Context.Key<unknown, unknown>> = [
  Principal,
  CallContext,
  CurrentOrigin,
  Progress,
  Enclosure,
  NestedKeys,
  Secured,
  Lifted,
  Scope,
  ParentSpan,
  Clock,
  Layer.CurrentMemoMap,
  ...(Object.values(References) as ReadonlyArray<unknown>).filter(Context.isKey)
]

/** The services that may outlive a call. */
export const withoutCall: (context: Context.Context<never>) => Context.Context<never> = Context.omit(...perCall)
