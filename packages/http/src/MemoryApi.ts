import * as Effect from "effect/Effect"
import { ApproveNote, EraseNotes, GetNote, ListNotes } from "effect-spec-agents/agent"
import { agentRoutes, type AgentRoutes } from "./internal/agentRouter.ts"
import { jsonBody } from "./internal/body.ts"
import { callSpec, callWithQuery } from "./internal/callSpec.ts"

/** The routes under `/memory`, by which signed-in callers list, read, approve and erase the notes that agents keep on them. */
export const layer: AgentRoutes<[]> = agentRoutes([], ({ add }) =>
  Effect.all(
    [
      add("GET", "/memory", callWithQuery(ListNotes)),
      add("GET", "/memory/:agent", callWithQuery(ListNotes)),
      add("GET", "/memory/:agent/:name", callSpec(GetNote, {})),
      add(
        "POST",
        "/memory/:agent/:name/approve",
        Effect.flatMap(jsonBody, (body) => callSpec(ApproveNote, body))
      ),
      // With the query, or `DELETE /memory?agent=a` would erase every agent's notes.
      add("DELETE", "/memory", callWithQuery(EraseNotes)),
      add("DELETE", "/memory/:agent", callWithQuery(EraseNotes)),
      add("DELETE", "/memory/:agent/:name", callWithQuery(EraseNotes))
    ],
    { discard: true }
  )
)
