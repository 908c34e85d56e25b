// Each `@ts-expect-error` is an assertion: the type checker fails if the line under it ever compiles.
import { Context, Effect, Layer, Schema, Stream } from "effect"
import type { LanguageModel } from "effect/ai/LanguageModel"
import { Permission, Principal, SelectorSpec, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, Capability, SpecCapability } from "effect-spec-agents/agent"
import { layerPrincipal, layerSeeds, scriptedModel } from "effect-spec-agents/testing"
import { AgentDeps, RunContext, SpecToolset, Tool, Toolset } from "effect-spec-agents/tools"
import { expectTypeOf } from "vitest"

class Notes extends Context.Service<Notes, { readonly text: string }>()("Notes") {}
class Project extends Context.Service<Project, { readonly key: string }>()("Project") {}
class Flags extends Context.Service<Flags, { readonly on: boolean }>()("Flags") {}
class Mailer extends Context.Service<Mailer, { readonly from: string }>()("Mailer") {}
class Bounced extends Schema.TaggedError<Bounced>()("Bounced", {}) {}

class GetNote extends SelectorSpec<GetNote>()("get_note", {
  kind: "one",
  description: "The note.",
  presenter: Schema.Struct({ text: Schema.String })
})
  .selector(() => Notes.useSync((note) => note))
  .permissions(Permission.SignedIn) {}

class Archive extends ServiceSpec<Archive>()("archive", { description: "Archive it.", seeds: [Project, RunContext] })
  .permissions(Permission.SignedIn)
  .service(() => Effect.all([Project, RunContext])) {}

const registry = SpecRegistry.make(GetNote, Archive)
const ProjectLive = Layer.succeed(Project, { key: "p" })
const ProjectOfFlags = Layer.effect(Project, Effect.as(Flags, { key: "p" }))
const ProjectOfRun = Layer.effect(
  Project,
  RunContext.useSync(({ runId }) => ({ key: runId }))
)
const ProjectOfUser = Layer.effect(
  Project,
  Principal.useSync(({ id }) => ({ key: id }))
)
type Specs = GetNote | Archive

const Mail = Tool.make("mail", {
  description: "Send a mail.",
  parameters: { to: Schema.String },
  handler: (args) => {
    expectTypeOf(args).toEqualTypeOf<{ readonly to: string }>()
    return Effect.all([Mailer, RunContext, AgentDeps, Principal])
  }
})

declare const toolsetNeeds: <R>(toolset: Toolset.Toolset<R>) => [R]
declare const needs: <R, M>(agent: Agent.Agent<R, M>) => [R, M]

// A toolset needs its specs, and the seeds that neither it nor the run provides.
expectTypeOf(Mail).toEqualTypeOf<Tool.Tool<Mailer>>()
expectTypeOf(toolsetNeeds(SpecToolset.make(registry))).toEqualTypeOf<[Specs | Project]>()
expectTypeOf(toolsetNeeds(SpecToolset.make({ read: GetNote }))).toEqualTypeOf<[GetNote]>()
expectTypeOf(toolsetNeeds(Toolset.prefixed("a_", SpecToolset.make({ read: GetNote })))).toEqualTypeOf<[GetNote]>()
expectTypeOf(toolsetNeeds(SpecToolset.make(registry, { poolSeeds: ProjectLive }))).toEqualTypeOf<[Specs]>()
expectTypeOf(toolsetNeeds(SpecToolset.make(registry, { poolSeeds: ProjectOfFlags }))).toEqualTypeOf<[Specs | Flags]>()
expectTypeOf(toolsetNeeds(SpecToolset.make(registry, { callSeeds: () => ProjectOfRun }))).toEqualTypeOf<[Specs]>()
expectTypeOf(
  toolsetNeeds(SpecToolset.make({ read: GetNote }, { isToolListed: () => Flags.useSync(({ on }) => on) }))
).toEqualTypeOf<[GetNote | Flags]>()

// @ts-expect-error A seed with two sources.
SpecToolset.make(registry, { poolSeeds: ProjectLive, callSeeds: () => ProjectLive })
// @ts-expect-error Pool seeds are built without a principal.
SpecToolset.make(registry, { poolSeeds: ProjectOfUser })
// @ts-expect-error A tool that the toolset lacks.
SpecToolset.make(registry, { toolServerArguments: () => ({ nope: {} }) })
// @ts-expect-error An undeclared error.
Tool.make("a", { description: "A.", handler: () => Effect.fail(new Bounced()) })
Tool.make("a", { description: "A.", errors: [Bounced], handler: () => Effect.fail(new Bounced()) })

// An agent needs what all of its parts need, and a model unless it names one.
const Clerk = Agent.make("clerk", { tools: [Mail], capabilities: [SpecCapability.make(registry)] })
expectTypeOf(needs(Clerk)).toEqualTypeOf<[Mailer | Specs | Project, LanguageModel]>()
expectTypeOf(needs(Agent.make("a", {}))).toEqualTypeOf<[never, LanguageModel]>()
expectTypeOf(needs(Agent.make("a", { model: "openai:gpt-5" }))).toEqualTypeOf<[never, never]>()
expectTypeOf(
  needs(
    Agent.make("a", {
      systemPrompt: Notes.useSync(({ text }) => text),
      toolsets: [SpecToolset.make({ read: GetNote }), Toolset.make("mail", [Mail])],
      approvalHandler: () => Flags.useSync(({ on }) => ({ approve: on }))
    })
  )
).toEqualTypeOf<[Notes | GetNote | Mailer | Flags, LanguageModel]>()

// Capabilities, written in place or on their own.
expectTypeOf(needs(Agent.make("a", { capabilities: [{ instructions: "Be brief." }] }))).toEqualTypeOf<
  [never, LanguageModel]
>()
const Watch = Capability.make({
  wrapRun: (next) => Effect.andThen(Notes, next),
  wrapModelCall: (next, request) => Stream.unwrap(Effect.as(Flags, next(request))),
  wrapToolCall: (next) => Effect.andThen(Effect.all([Mailer, RunContext]), next)
})
expectTypeOf(Watch).toEqualTypeOf<Capability.Capability<Notes | Flags | Mailer>>()
expectTypeOf(
  needs(Agent.make("a", { capabilities: [Watch, { wrapRun: (next) => Effect.andThen(Project, next) }] }))
).toEqualTypeOf<[Notes | Flags | Mailer | Project, LanguageModel]>()

// Outside a tool call there is no RunContext, so asking for one stays unmet.
expectTypeOf(needs(Agent.make("a", { systemPrompt: RunContext.useSync(({ runId }) => runId) }))).toEqualTypeOf<
  [RunContext, LanguageModel]
>()

// @ts-expect-error A misspelled setting.
Agent.make("a", { systemPrompt: "Hello.", maxToken: 5 })
// @ts-expect-error A misspelled wrapper.
Capability.make({ instructions: "Hello.", wrapTool: () => Effect.void })

// At the edge, each missing Layer is an error.
const NotesLive = Layer.succeed(Notes, { text: "" })
const withoutNotes = Layer.provide(registry.layer, Transactor.layerNone)
const specs = Layer.provide(withoutNotes, NotesLive)
const mailer = Layer.succeed(Mailer, { from: "" })
const seeds = layerSeeds([Project, { key: "p" }])
const [user, store, model] = [layerPrincipal("ada"), AgentStore.layerMemory, scriptedModel([]).layer]
const run = Clerk.handle("Archive it.")
void Effect.runPromise(Effect.provide(run, [specs, mailer, seeds, user, store, model]))
// @ts-expect-error The specs.
void Effect.runPromise(Effect.provide(run, [mailer, seeds, user, store, model]))
// @ts-expect-error A spec's own service.
void Effect.runPromise(Effect.provide(run, [withoutNotes, mailer, seeds, user, store, model]))
// @ts-expect-error A tool's service.
void Effect.runPromise(Effect.provide(run, [specs, seeds, user, store, model]))
// @ts-expect-error A seed.
void Effect.runPromise(Effect.provide(run, [specs, mailer, user, store, model]))
// @ts-expect-error The user.
void Effect.runPromise(Effect.provide(run, [specs, mailer, seeds, store, model]))
// @ts-expect-error The store.
void Effect.runPromise(Effect.provide(run, [specs, mailer, seeds, user, model]))
// @ts-expect-error The model.
void Effect.runPromise(Effect.provide(run, [specs, mailer, seeds, user, store]))
// @ts-expect-error A seed's value of the wrong type.
layerSeeds([Project, { key: 1 }])
