import { inWords } from "../parts/format.ts"
import { Notice } from "../parts/states.tsx"

/** An overseer is told a failure's code, and its cause only where the app allows. */
export const OverseenFailure = ({ error }: { error: { code: string; cause?: string } | undefined }) =>
  error && (
    <Notice tone="bad">
      It failed: {inWords(error.code).toLowerCase()}.
      {error.cause && <small className="cause text">{error.cause}</small>}
    </Notice>
  )
