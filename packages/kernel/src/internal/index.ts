// What the other folders import as `#kernel`. Users cannot import it.
export * from "../Nearest.ts"
export { Transport } from "../CallContext.ts"
export { masked } from "./schema/secrets.ts"
