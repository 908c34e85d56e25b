import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Semaphore from "effect/Semaphore"
import { DeclarationError } from "effect-spec-agents"
import { AgentStore, PrincipalResolver } from "effect-spec-agents/agent"
import { fireForever } from "#agent"
import { Containment } from "#kernel"
import type { Admitting } from "./internal/admission.ts"
import { makeDriver } from "./internal/driver.ts"
import type { Served } from "./internal/pass.ts"
import { workflowPerformer } from "./internal/routines.ts"
import type * as Workflow from "./Workflow.ts"
import { WorkflowStore } from "./WorkflowStore.ts"

/** The workflows that this process serves. */
export class Serving extends Context.Service<
  Serving,
  Admitting & {
    readonly served: ReadonlyMap<string, Served>
    readonly resolver: PrincipalResolver["Service"]
    readonly connection: object | undefined
  }
>()("effect-spec-agents/Workflows") {}

/** What serving these workflows takes. */
export type Needs<W extends Workflow.Any> = WorkflowStore | AgentStore | PrincipalResolver | Workflow.Needs<W>

/**
 * Serves workflows, fires their routines, and goes on with their executions that were cut off. Under another such Layer
 * that serves them all, it is that one. It throws if two share a name.
 *
 * ```ts
 * Workflows.run(Summarize, { text }).pipe(Effect.provide(Workflows.layer([Summarize])))
 * ```
 */
export const layer = <W extends Workflow.Any>(workflows: ReadonlyArray<W>): Layer.Layer<Serving, never, Needs<W>> => {
  const served = new Map<string, Served>()
  for (const workflow of workflows) {
    if (served.has(workflow.name))
      throw new DeclarationError(workflow.name, "two workflows have this name; rename one.")
    // Its needs are in the signature, and reach it with the Layer's services.
    served.set(workflow.name, workflow as Workflow.Any as Served)
  }
  return Layer.effect(
    Serving,
    Effect.gen(function* () {
      const [{ repository }, { connection }] = [yield* WorkflowStore, yield* AgentStore]
      const outer = Option.getOrUndefined(yield* Effect.serviceOption(Serving))
      const isServed = ([name, workflow]: [string, Served]) => outer?.served.get(name) === workflow
      if (outer?.repository === repository && [...served].every(isServed)) return outer
      const [resolver, driver] = [yield* PrincipalResolver, yield* makeDriver(served)]
      const serving = { served, repository, connection, resolver, driver, admission: Semaphore.makeUnsafe(1) }
      if (!(yield* Containment)) yield* Effect.forkScoped(fireForever(workflowPerformer(serving)))
      return serving
    })
  )
}
