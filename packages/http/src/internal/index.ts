// What the other folders import as `#http`. Users cannot import it.
export { Embedding } from "./embedding.ts"
export { ServedRoutes } from "./servedRoutes.ts"
export { type Fetch, makeFetch } from "./serving.ts"
