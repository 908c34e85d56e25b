// What a server's headers ask for is asked of the app.
import { Context } from "effect"
import type { LanguageModel } from "effect/ai/LanguageModel"
import { Principal } from "effect-spec-agents"
import { Agent } from "effect-spec-agents/agent"
import { McpToolset } from "effect-spec-agents/mcp"
import type { Toolset } from "effect-spec-agents/tools"

class Vault extends Context.Service<Vault, { readonly token: string }>()("Vault") {}
const url = "https://tracker.example/mcp"

const Plain = Agent.make("plain", {
  mcpServers: {
    files: { command: "npx", args: ["server"], env: { KEY: process.env.KEY } },
    byRun: { url, headers: ({ deps }) => ({ "x-user": deps.user.id }) },
    byPrincipal: { url, headers: () => Principal.useSync(({ id }) => ({ "x-user": id })) }
  }
})
Plain satisfies Agent.Agent<never, LanguageModel>

const Secret = Agent.make("secret", {
  mcpServers: { files: { command: "npx" }, tracker: { url, headers: () => Vault.useSync(({ token }) => ({ token })) } }
})
Secret satisfies Agent.Agent<Vault, LanguageModel>
// @ts-expect-error The Vault is missing.
Secret satisfies Agent.Agent<never, LanguageModel>

const toolset = McpToolset.make({ tracker: { url, headers: () => Vault.useSync(({ token }) => ({ token })) } })
toolset satisfies Toolset.Toolset<Vault>
// @ts-expect-error The Vault is missing.
toolset satisfies Toolset.Toolset

// @ts-expect-error A server needs a command or a URL.
McpToolset.make({ files: { args: [] } })
