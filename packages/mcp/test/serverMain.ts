import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Effect, Layer } from "effect"
import { Principal } from "effect-spec-agents"
import { SpecMcp } from "effect-spec-agents/mcp"
import { options, services, specs } from "./serverApp.ts"

const noisy = Layer.effectDiscard(Effect.acquireRelease(Effect.log("starting up"), () => Effect.log("shutting down")))

if (process.argv.includes("--stray-timer")) setInterval(() => {}, 1000)

const server = SpecMcp.layerStdio(specs, options).pipe(Layer.provide([services, noisy, Principal.layer({ id: "ada" })]))

NodeRuntime.runMain(Effect.andThen(SpecMcp.reserveStdout, Layer.launch(server)))
