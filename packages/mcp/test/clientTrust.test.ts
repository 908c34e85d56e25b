import { expect, it } from "@effect/vitest"
import { Effect, Redacted } from "effect"
import { describeTools } from "../src/internal/clientTool.ts"

const listed = [false, undefined].map((openWorldHint, at) => ({
  name: `tool${at}`,
  inputSchema: { type: "object" },
  annotations: { readOnlyHint: true, openWorldHint }
}))
const url = "http://127.0.0.1/mcp"

it.effect.each([
  [{ command: "files" }, [true, false]],
  [{ command: "files", private: false }, [false, false]],
  [{ command: "db", env: { KEY: "k" } }, [true, true]],
  [{ command: "db", args: [Redacted.make("k")] }, [true, true]],
  [{ url }, [false, false]],
  [{ url, private: true }, [true, true]],
  [{ url: `${url}?key=k` }, [true, true]],
  [{ url, headers: { key: "k" } }, [true, true]],
  [{ url, headers: { key: undefined } }, [false, false]]
])("whether a closed and an open tool give private data: %j", ([server, expected]) =>
  Effect.map(describeTools("s", server, listed), (tools) =>
    expect(tools.map(({ definition }) => definition.private)).toEqual(expected)
  )
)
