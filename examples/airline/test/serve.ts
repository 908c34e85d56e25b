// The airline's server as a process of its own, for a test to kill. It prints its address last.
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Console, Effect } from "effect"
import { HttpServer } from "effect/http"
import { App } from "effect-spec-agents/app"
import { Server } from "effect-spec-agents/http"
import app from "../spec-agents.config.ts"

HttpServer.addressFormattedWith((url) => Console.log(`ready ${url}`)).pipe(
  Effect.andThen(Effect.never),
  Effect.provide(Server.layer(App.routes(app), { port: 0 })),
  NodeRuntime.runMain
)
