const bySubpath = {
  "": `ServiceSpec SelectorSpec Permission.make Permission.row Permission.SignedIn Permission.anyOf
    Permission.allOf Presenter.make Presenter.batch FieldMarking.hidden FieldMarking.handle
    FieldMarking.label FieldMarking.secret FieldMarking.untrusted FieldMarking.visibleTo
    FieldMarking.format SpecRegistry Transactor dispatch Mount.make PromiseMount.make Paging.fromArray
    Paging.fromSql Principal Async.use RowSecurity.layer Unrestricted NotFound Conflict`,
  "/tools": `Tool.make Toolset.make Toolset.filtered Toolset.approvalRequired SpecToolset.make AgentDeps
    Guard.toolset Guard.tool Guard.rateLimit Guard.validate Guard.allowedHosts Guard.allowedPaths
    Guard.capability Guard.sandbox`,
  "/agent": `Agent.make AgentTool.make AgentStore Capability.make SpecCapability.make Memory.make Plan.make
    HandOver.make BudgetGate.make Approvers PrincipalResolver Recovery.layer Notifications.layer
    Runs.get Runs.events listAudit`,
  "/models": `Models.layer Models.layerConfig Models.fromAiSdk Prices.layer`,
  "/store": `Store.layerConfig Store.layerPostgres Store.layerEmbedded Maintenance`,
  "/http": `Authentication Server.layer SpecsApi.layer SpecsClient.make RunsApi.layer ChatApi.layer
    AgUiApi.layer McpApi.layer AuditApi.layer OversightApi.layer`,
  "/mcp": `McpToolset.make SpecMcp.layerStdio`,
  "/app": `App.make App.mount`,
  "/console": `ConsoleApp.layer`,
  "/workflows": `Workflow.make Workflows.layer Workflows.start Workflows.run step agent human parallel`,
  "/testing": `scriptedModel layerPrincipal assertIsolation recordModel replayModel`,
  "/evals": `Suite.make openSuite runTrials`,
  "/middleware": `Logging.make Retry.make CostGuard.make PromptGuard.make OutputGuard.make Observability.make`,
  "/builtins": `Calculator.make FileTools.make HttpTools.make TimeTools.make`,
  "/interop": `SpecToolkit.make ToolSpec RpcSpec`,
  "/prisma": `PrismaDb.make`,
  "/drizzle": `Drizzle.make`,
  "/kysely": `KyselyDb.make`,
  "/ai-sdk": `SpecTools.make`
}

/** What a user reaches for first, as lines of docs/exports.txt. */
export const mainExports = Object.entries(bySubpath).flatMap(([subpath, names]) =>
  names.split(/\s+/).map((name) => `effect-spec-agents${subpath} ${name}`)
)
