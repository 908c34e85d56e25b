import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Schema from "effect/Schema"
import * as Semaphore from "effect/Semaphore"
import type { ApprovalRequired } from "effect-spec-agents"
import { RunContext } from "../RunContext.ts"
import type { RunServices, Tool, ToolHooks, WrappedCall, Wrapper } from "../ToolContract.ts"
import { type ToolError, withToolFailures } from "../ToolError.ts"

/** The tool inside a wrapper, which may run it as often as it likes and still cannot repeat a write. */
export const wrap = <R>(wrapper: Wrapper<R>, tool: Tool<R>): Tool<R> => ({
  ...tool,
  call: Effect.fnUntraced(
    function* (raw: unknown, hooks: ToolHooks) {
      const [info, services] = [yield* RunContext, yield* Effect.context<R | RunServices>()]
      let settled: Exit.Exit<Schema.Json, ToolError | ApprovalRequired> | undefined
      let mayHaveWritten = false

      const watching: ToolHooks = {
        ...hooks,
        gate: (request, connection) =>
          Effect.map(hooks.gate(request, connection), (isOpen) => {
            mayHaveWritten ||= isOpen && !tool.readOnly && !tool.idempotent && connection === undefined
            return isOpen
          }),
        onStart: (connection) => {
          mayHaveWritten ||= !tool.idempotent && !tool.callsOutside
          return hooks.onStart?.(connection) ?? Effect.void
        },
        beforeCommit: (result) => {
          mayHaveWritten ||= !tool.readOnly
          return hooks.beforeCommit?.(result) ?? Effect.void
        }
      }
      const once = Effect.onExit(
        Effect.suspend(() => tool.call(raw, watching)),
        (exit) => Effect.sync(() => void (settled = Exit.isSuccess(exit) || mayHaveWritten ? exit : undefined))
      )
      const next = Semaphore.makeUnsafe(1)
        .withPermit(Effect.suspend(() => settled ?? once))
        .pipe(Effect.updateContext((own: Context.Context<never>) => Context.merge(services, own)))

      const call = { ...info, tool: { ...tool, name: info.toolName }, arguments: raw }
      // A write that went through is never reported as failed.
      return yield* Effect.catchCause(
        Effect.suspend(() => wrapper(next, call)),
        (cause) => (settled && Exit.isSuccess(settled) && !tool.readOnly ? settled : Effect.failCause(cause))
      )
    },
    (effect, raw) => tool.conceal?.(effect, raw) ?? effect
  )
})

/** The arguments that a call will use, as JSON, with defaults and bound values in place. For use inside that call. */
export const argumentsOf = ({
  tool,
  arguments: raw
}: WrappedCall): Effect.Effect<Schema.JsonObject, ToolError | ApprovalRequired> =>
  // The run that makes the call has provided what its tool needs.
  (tool.decode?.(raw) ?? withToolFailures([])(tool.revise({}, [], raw))) as Effect.Effect<Schema.JsonObject>
