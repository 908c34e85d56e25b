/** A call as the model writes it. `arguments` is raw text, so it can be malformed. */
export interface Call {
  readonly id?: string
  readonly name: string
  readonly arguments: string
}

/** What a scripted model says. */
export interface Answer {
  /** Without `text` it is redacted. Gemini puts the signature on the first call, and a compatible server has none. */
  readonly reasoning?: { readonly text?: string; readonly signature: string }
  readonly text?: string
  readonly calls?: ReadonlyArray<Call>
  /** The token limit or a filter, in place of the natural ending. */
  readonly finish?: "length" | "content-filter"
  /** In place of a stream's last events: a cut socket, a clean close, an error event, or silence. */
  readonly breakOff?: "drop" | "close" | "error" | "hang"
}

/** One piece of the history that a request holds, in no vendor's format. */
export type Item =
  | { readonly type: "system" | "user" | "assistant"; readonly text: string }
  | { readonly type: "file"; readonly data: string }
  | { readonly type: "signature"; readonly signature: string }
  | { readonly type: "call"; readonly id: string; readonly name: string; readonly arguments: unknown }
  | { readonly type: "result"; readonly id: string; readonly text: string; readonly isFailure?: boolean }

// Tests reach freely into what was sent.
export type Body = ReturnType<typeof JSON.parse>

/** Every answer reports these. The input's total includes the tokens read from the cache. */
export const usage = { input: 100, cacheRead: 30, output: 10 }

/** One vendor's wire format. */
export interface Wire {
  readonly model: string
  /** The variables as that vendor's own client takes them. */
  readonly env: (origin: string, key: string) => Record<string, string>
  readonly path: RegExp
  readonly whole: (answer: Answer) => object
  /** A stream's events: those that carry the content, then those that finish it. */
  readonly events: (answer: Answer) => readonly [content: Array<object>, end: Array<object>]
  readonly errorEvent: object
  readonly error: (status: number, message: string) => object
  readonly spentQuota: object
  readonly history: (body: Body) => Array<Item>
  readonly toolSchemas: (body: Body) => Record<string, unknown>
  /** Why this vendor alone would refuse the request. */
  readonly fault?: (body: Body) => string | undefined
}

export const pieces = (text = ""): Array<string> => text.match(/.{1,7}/gsu) ?? []

export const parseOrKeep = (text: string): unknown => {
  try {
    return JSON.parse(text)
  } catch {
    return text
  }
}
