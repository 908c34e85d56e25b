export * from "./Errors.ts"
export * from "./Principal.ts"
export { type Call, CallContext, type CallOrigin, type CallRequest, type Transport } from "./CallContext.ts"
export {
  type OutputPage,
  type PageRequest,
  type PageSource,
  paginateOutput,
  type Slice,
  type Sort
} from "./OutputPage.ts"
export * as Paging from "./Paging.ts"
export * from "./Transactor.ts"
