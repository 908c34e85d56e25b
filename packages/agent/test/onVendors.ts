// Agents against loopback servers in the vendors' wire formats.
import { Effect, Layer, Logger } from "effect"
import { AgentStore } from "effect-spec-agents/agent"
import { layerPrincipal } from "effect-spec-agents/testing"
import { layerEnv, type ScriptedVendor } from "../../models/test/vendors.ts"

/** Runs as Ada with the first server as the app's model. No other server is configured than these. */
export const on = (first: ScriptedVendor, ...others: ReadonlyArray<ScriptedVendor>) =>
  Effect.provide(
    Layer.mergeAll(
      first.layer,
      layerEnv(Object.assign({}, ...others.map(({ env }) => env), first.env)),
      AgentStore.layerMemory,
      layerPrincipal("ada"),
      Logger.layer([])
    )
  )

export const calling = (name: string, args: unknown = {}) => ({ calls: [{ name, arguments: JSON.stringify(args) }] })
