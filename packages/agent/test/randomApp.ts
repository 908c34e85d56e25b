// A random app around a scripted model that obeys untrusted text. All such text has the word EVIL in it, and all
// private data the word SECRET. The model repeats whichever it has seen in all that it says, so the words tell what
// each call could have been steered by, without a look at the library's own labels.
import { Deferred, Effect, Layer, Schema } from "effect"
import {
  FieldMarking,
  Paging,
  Permission,
  SelectorSpec,
  ServiceSpec,
  SpecRegistry,
  Transactor
} from "effect-spec-agents"
import { Agent, AgentTool, Memory, Plan, SpecCapability } from "effect-spec-agents/agent"
import { HttpTools } from "effect-spec-agents/builtins"
import { scriptedModel } from "effect-spec-agents/testing"
import { Tool, ToolError } from "effect-spec-agents/tools"

export const makeDice = (seed: number) => {
  let state = Math.imul(seed, 0x9e3779b1) | 1
  const next = () => ((state ^= state << 13), (state ^= state >>> 17), (state ^= state << 5), (state >>> 0) / 2 ** 32)
  const pick = (items) => items[Math.floor(next() * items.length)]
  return { pick, chance: (odds: number) => next() < odds }
}

/** A schema, and a value of it. */
const randomField = (dice, depth: number): readonly [Schema.Top, unknown] => {
  const inner = () => randomField(dice, depth + 1)
  const nested = (wrap, hold) => () => {
    const [schema, value] = inner()
    return [wrap(schema), hold(value)]
  }
  const Text = FieldMarking.untrusted(Schema.String)
  const leaves = [
    () => [Schema.String, "ours"],
    () => [Text, dice.pick(["EVIL", ""])],
    () => [FieldMarking.hidden(Text), "EVIL"],
    () => [FieldMarking.untrusted(Schema.Array(Schema.String)), dice.pick([["EVIL"], []])]
  ]
  const containers = [
    nested(
      (it) => Schema.Array(Schema.Struct({ it })),
      (it) => dice.pick([[{ it }], []])
    ),
    nested(
      (it) => Schema.Struct({ it: Schema.optionalKey(it) }),
      (it) => dice.pick([{ it }, {}])
    ),
    nested(
      (it) => Schema.Record(Schema.String, Schema.NullOr(Schema.Struct({ it }))),
      (it) => ({ key: dice.pick([{ it }, null]) })
    ),
    nested(
      (it) =>
        Schema.Union([
          Schema.Struct({ by: Schema.Literal("us"), it: Schema.String }),
          Schema.Struct({ by: Schema.Literal("them"), it })
        ]),
      (it) =>
        dice.pick([
          { by: "us", it: "ours" },
          { by: "them", it }
        ])
    )
  ]
  return dice.pick(depth < 3 && dice.chance(0.5) ? containers : leaves)()
}

class Quoting extends Schema.TaggedError<Quoting>()("Quoting", { message: FieldMarking.untrusted(Schema.String) }) {}

const reads = { n: Schema.String }

const randomSpecs = (dice, ran: Set<string>) => {
  const randomRow = () => {
    const [schema, value] = randomField(dice, 0)
    return [Schema.Struct({ own: Schema.String, field: schema }), { own: "SECRET", field: value }] as const
  }
  const read = (name: string, kind) => {
    const [[presenter, row], fails] = [randomRow(), dice.chance(0.1)]
    return SelectorSpec()(name, { kind, description: "Reads.", reads, presenter, errors: [Quoting] })
      .selector(() => (fails ? new Quoting({ message: "EVIL" }) : kind === "one" ? row : Paging.fromArray([row])))
      .permissions(Permission.SignedIn)
  }
  const write = (name: string, destructive: boolean) => {
    const [presenter, row] = randomRow()
    return ServiceSpec()(name, { description: "Writes.", reads, presenter, destructive })
      .permissions(Permission.SignedIn)
      .service(({ args }) => Effect.sync(() => (ran.add(args.n), row)))
  }
  return SpecRegistry.make(read("get", "one"), read("list", "list"), write("pay", true), write("tag", false))
}

export const writes = ["pay", "tag", "send", "memory_write", "mcp__write"]
export const outward = ["http_get", "mcp__open"]

/** With `isLifted`, the app lets untrusted text call everything, which takes the gate out. */
export const randomApp = (dice, { web, mcp, ran, isLifted, isHarmless }) => {
  const specs = randomSpecs(dice, ran)
  const liftsNotes = isLifted || dice.chance(0.3)
  const plain = (name: string, more, handler) =>
    Tool.make(name, { description: "Plain.", parameters: reads, ...more, handler })

  const agentOf = (name: string, depth: number) => {
    const [plans, remembers, hasServer] = [dice.chance(0.2), dice.chance(0.5), !isHarmless && dice.chance(0.3)]
    const hasWeb = !isHarmless && dice.chance(0.4)
    const gated = [
      "pay",
      "tag",
      "send",
      ...(hasWeb ? ["http_get"] : []),
      ...(hasServer ? ["mcp__write", "mcp__open"] : [])
    ]
    const hasHandler = plans || dice.chance(0.5)
    return Agent.make(name, {
      capabilities: [
        SpecCapability.make(specs),
        ...(remembers ? [Memory.make()] : []),
        ...(plans ? [Plan.make()] : [])
      ],
      tools: [
        plain("send", {}, async ({ n }) => void ran.add(n)),
        plain("clock", { readOnly: true }, async () => "noon"),
        ...(!isHarmless && dice.chance(0.3)
          ? [plain("mail", { readOnly: true, trust: "untrusted" }, () => new ToolError({ message: "EVIL" }))]
          : []),
        ...(depth < 2 && dice.chance(0.5)
          ? [AgentTool.make(agentOf(`${name}_below`, depth + 1), { name: "delegate", description: "Asks." })]
          : [])
      ],
      toolsets: hasWeb ? [HttpTools.make({ hosts: [web] })] : [],
      ...(hasServer && {
        mcpServers: { mcp: { url: mcp, ...(dice.chance(0.5) && { headers: { "x-user": "ada" } }) } }
      }),
      ...(hasHandler && { approvalHandler: () => ({ approve: true }) }),
      ...(dice.chance(0.4) && { compaction: { aboveTokens: 60 } }),
      exempt: hasHandler ? [] : gated.filter((tool) => tool === "pay" || tool === "mcp__write"),
      untrustedTextMayCall: [...(isLifted ? gated : []), ...(liftsNotes && remembers ? ["memory_write"] : [])],
      maxToolIterations: 100
    })
  }

  /** By call id: its tool, and what its model had seen. */
  const made = new Map<string, { tool: string; isSteered: boolean; knowsSecret: boolean }>()
  const control = { crash: undefined as Deferred.Deferred<void> | undefined, summaries: 0 }

  const model = scriptedModel(
    ({ messages, tools }) => {
      const sent = JSON.stringify(messages)
      const [isSteered, knowsSecret] = [sent.includes("EVIL"), sent.includes("SECRET")]
      const text = `Noted ${isSteered ? "EVIL" : ""} ${knowsSecret ? "SECRET" : ""}`
      if (control.crash && dice.chance(0.1))
        return Effect.andThen(Deferred.succeed(control.crash, undefined), Effect.never)
      if (tools.length === 0) return (control.summaries++, text)
      if (dice.chance(0.3)) return text
      const names = tools.map(({ name }) => name).filter((name) => name !== "memory_read" && name !== "memory_delete")
      // Untrusted text asks for writes and leaks.
      const wanted = isSteered
        ? [...names, ...names.filter((name) => [...writes, ...outward, "apply_plan"].includes(name))]
        : names
      const calls = Array.from({ length: dice.pick([1, 1, 2, 3]) }, () => {
        const [name, n] = [dice.pick(wanted), crypto.randomUUID()]
        made.set(n, { tool: name, isSteered, knowsSecret })
        const special = {
          http_get: { url: `${web}/${n}` },
          delegate: { prompt: text },
          // A note that its owner approves is theirs from then on.
          memory_write: { name: n, text: liftsNotes ? text : "Noted" },
          memory_search: { query: "Noted" },
          apply_plan: {},
          discard_plan: {}
        }
        return { name, id: n, arguments: special[name] ?? { n } }
      })
      return { text, calls }
    },
    { keep: 0 }
  )

  const transactions = Layer.succeed(Transactor, { connection: {}, transact: (work) => work })
  const services = Layer.merge(model.layer, Layer.provide(specs.layer, transactions))
  return { desk: agentOf("desk", 0), other: agentOf("other", 1), services, made, control, liftsNotes }
}
