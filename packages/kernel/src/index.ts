export * from "./ArgumentLimits.ts"
export * as Async from "./Async.ts"
export {
  type Call,
  CallContext,
  type Caller,
  type CallOrigin,
  type CallRequest,
  type Transport
} from "./CallContext.ts"
export * from "./CursorKey.ts"
export type * from "./CursorPage.ts"
export type * as Declaration from "./Declaration.ts"
export type * from "./DispatchOptions.ts"
export * from "./Errors.ts"
export * as FieldMarking from "./FieldMarking.ts"
export * from "./Intent.ts"
export * as Mount from "./Mount.ts"
export * from "./OpenActions.ts"
export type { Audience } from "./Output.ts"
export {
  type ListSource,
  type OutputPage,
  type PageRequest,
  type PageSource,
  paginateOutput,
  type Slice,
  type Sort
} from "./OutputPage.ts"
export * as Paging from "./Paging.ts"
export * as Permission from "./Permission.ts"
export type { PermissionCheck } from "./Permission.ts"
export * from "./Present.ts"
export * as Presenter from "./Presenter.ts"
export * from "./Principal.ts"
export * from "./Progress.ts"
export * as PromiseMount from "./PromiseMount.ts"
export * as Refusal from "./Refusal.ts"
export type { Route } from "./Route.ts"
export * as RowSecurity from "./RowSecurity.ts"
export * from "./SelectorSpec.ts"
export type { ServerArguments } from "./ServerArguments.ts"
export * from "./ServiceSpec.ts"
export * from "./Spec.ts"
export type * from "./SpecDefinition.ts"
export * from "./SpecRegistry.ts"
export * from "./Transactor.ts"
export * from "./Unrestricted.ts"
