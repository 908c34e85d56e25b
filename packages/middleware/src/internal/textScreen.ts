import type { Span } from "./textPatterns.ts"
import { unfinishedMatch } from "./unfinishedMatch.ts"

export interface ScreenRules {
  readonly block: ReadonlyArray<RegExp>
  readonly redact: ReadonlyArray<RegExp>
  readonly replacement: string
}

/** Screens one text that arrives in pieces. However it is split, the same comes out. */
export interface Screen {
  /** Takes the next piece, and gives the text that no later piece can make part of a match. */
  readonly push: (piece: string, isLast?: boolean) => string
  /** Once it is set, nothing more comes out. */
  isBlocked: boolean
  isRedacted: boolean
}

const findFrom = (pattern: RegExp, text: string, from: number) => {
  pattern.lastIndex = from
  const match = pattern.exec(text)
  pattern.lastIndex = 0
  return match
}

/** Compiles the rules once, for any number of screens. */
export const screens = ({ block, redact, replacement }: ScreenRules): (() => Screen) => {
  const rules = [...block, ...redact].map((pattern, index) => ({
    pattern,
    unfinished: unfinishedMatch(pattern),
    blocks: index < block.length
  }))
  // `\b` and `^` look one character back. A lookbehind may look all the way.
  const context = rules.some(({ pattern }) => /\(\?<[=!]/.test(pattern.source)) ? Infinity : 2

  return () => {
    /** `at` is how far the rule's outcome is certain. Like all indexes here, it counts from the start of `text`. */
    const scans = rules.map((rule) => ({ ...rule, at: 0 }))
    let spans: Array<Span> = []
    let [text, halfPair, released, unscanned] = ["", "", 0, 0]

    const scan = (rule: (typeof scans)[number], isLast: boolean) => {
      if (!rule.unfinished && !isLast) return
      let certain = -1
      while (rule.at < text.length) {
        if (certain < rule.at) certain = isLast ? text.length : findFrom(rule.unfinished!, text, rule.at)!.index
        const match = findFrom(rule.pattern, text, rule.at)
        if (!match || match.index >= certain) return void (rule.at = certain)
        const { index, 0: matched } = match
        rule.at = index + (matched.length || (text.codePointAt(index)! > 0xffff ? 2 : 1))
        if (matched === "") continue
        if (rule.blocks) return void (screen.isBlocked = true)
        spans.push([index, rule.at])
      }
    }

    const release = (until: number) => {
      let out = ""
      for (const [start, end] of spans.filter(([start]) => start < until).sort(([a], [b]) => a - b)) {
        if (start >= released) out += text.slice(released, start) + replacement
        released = Math.max(released, end)
        screen.isRedacted = true
      }
      out += text.slice(released, until)
      const done = Math.max(0, until - context)
      text = text.slice(done)
      released = Math.max(released, until) - done
      spans = spans.filter(([start]) => start >= until).map(([start, end]) => [start - done, end - done])
      for (const rule of scans) rule.at -= done
      return out
    }

    const screen: Screen = {
      isBlocked: false,
      isRedacted: false,
      push: (piece, isLast = false) => {
        if (screen.isBlocked) return ""
        const whole = halfPair + piece
        halfPair = !isLast && /[\uD800-\uDBFF]$/.test(whole) ? whole.slice(-1) : ""
        text += halfPair ? whole.slice(0, -1) : whole
        // To scan a long held stretch anew for each piece would take quadratic time, so it must grow by an eighth.
        const held = text.length - Math.min(...scans.map(({ at }) => at))
        unscanned += piece.length
        if (!isLast && held > 256 && unscanned * 8 < held) return ""
        unscanned = 0
        for (const rule of scans) scan(rule, isLast)
        return screen.isBlocked ? "" : release(Math.min(text.length, ...scans.map(({ at }) => at)))
      }
    }
    return screen
  }
}
