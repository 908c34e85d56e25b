import * as Schema from "effect/Schema"

/** This process could not become a node, or the cluster's tables are not ready. */
export class ClusterError extends Schema.TaggedError<ClusterError>()("ClusterError", { message: Schema.String }) {}
