import * as Context from "effect/Context"

/** Set while a plan's step passes its guards for the second time. It was counted when it was gathered. */
export const IsCharged: Context.Reference<boolean> = Context.Reference<boolean>("effect-spec-agents/IsCharged", {
  defaultValue: () => false
})
