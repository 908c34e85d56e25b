import * as Effect from "effect/Effect"
import type { Performer } from "#agent"
import { type Admitting, admit } from "./admission.ts"
import type { Served } from "./pass.ts"
import { isOpen } from "./records.ts"

/** Starts routines' workflows. The engine then places each execution, as it does any other. */
export const workflowPerformer = (
  serving: Admitting & { readonly served: ReadonlyMap<string, Served> }
): Performer<"workflow", never> => ({
  kind: "workflow",
  targets: [...serving.served.keys()],
  isUnderWay: (id) => Effect.map(serving.repository.get(id), (record) => record !== undefined && isOpen(record)),
  start: ({ target, args }, id) =>
    serving.served
      .get(target)!
      .arguments.decode(args)
      .pipe(
        Effect.flatMap(({ json }) => json),
        Effect.flatMap((args) => admit(serving, serving.served.get(target)!, { id, args, key: id })),
        Effect.as(undefined),
        Effect.catchTag("ServiceValidationError", () => Effect.succeed("invalid_arguments"))
      )
})
