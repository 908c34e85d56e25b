import type { ReactNode } from "react"
import type { Budget, SpendTotal } from "../api/wire.ts"
import { count, dollars, plural, tokensOf } from "../parts/format.ts"
import { Fold } from "../parts/layout.tsx"

export type Unit = Budget["unit"]

export const amount = (unit: Unit, value: number): string => (unit === "usd" ? dollars(value) : plural(value, "token"))

export interface Sum {
  readonly value: number
  readonly calls: number
  readonly text: string
}

type Sums = ReadonlyArray<readonly [name: string, sum: Sum]>

/** A call of a model that has no price is not free, so it never reads as $0.00. */
export const sumOf = (rows: ReadonlyArray<SpendTotal>, unit: Unit): Sum => {
  const total = (of: (row: SpendTotal) => number) => rows.reduce((sum, row) => sum + of(row), 0)
  const [value, calls] = [total((row) => (unit === "usd" ? row.usd : tokensOf(row.usage))), total((row) => row.calls)]
  const unpriced = unit === "usd" ? total((row) => row.unpricedCalls) : 0
  if (unpriced === 0) return { value, calls, text: amount(unit, value) }
  return { value, calls, text: value === 0 ? "Not priced" : `At least ${dollars(value)}` }
}

export const share = (value: number, whole: number) => `${Math.min(100, (value / (whole || 1)) * 100)}%`
const dayName = (day: string) =>
  new Date(day).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" })

export const Columns = ({ days, unit, budget }: { days: Sums; unit: Unit; budget: Budget | undefined }) => {
  const top = Math.max(budget?.limit ?? 0, ...days.map(([, { value }]) => value))
  return (
    <section className="card padded stack">
      <h2 className="row">
        <span className="grow">By day (UTC)</span>
        {top > 0 && <small className="muted">Top of the scale: {amount(unit, top)}</small>}
      </h2>
      <div className="columns">
        {budget && (
          <span className="limit" style={{ bottom: share(budget.limit, top) }}>
            Budget: {amount(unit, budget.limit)}
          </span>
        )}
        {days.map(([day, sum]) => {
          const label = `${dayName(day)}: ${sum.text}`
          return (
            <span key={day} role="img" aria-label={label} title={label}>
              <i style={{ height: share(sum.value, top) }} />
            </span>
          )
        })}
      </div>
      <small className="row axis muted">
        {[0, days.length >> 1, -1].map((at) => (
          <span key={at}>{dayName(days.at(at)![0])}</span>
        ))}
      </small>
      <Fold summary="Show as a table">
        <table>
          <thead>
            <tr>
              <th>Day</th>
              <th className="number">Model calls</th>
              <th className="number">{unit === "usd" ? "Cost" : "Tokens"}</th>
            </tr>
          </thead>
          <tbody>
            {days
              .filter(([, { calls }]) => calls > 0)
              .toReversed()
              .map(([day, { calls, text }]) => (
                <tr key={day}>
                  <td>{dayName(day)}</td>
                  <td className="number">{count(calls)}</td>
                  <td className="number">{text}</td>
                </tr>
              ))}
          </tbody>
        </table>
      </Fold>
    </section>
  )
}

export const Bar = ({
  name,
  text,
  width,
  tone = ""
}: {
  name: ReactNode
  text: string
  width: string
  tone?: string
}) => (
  <div>
    <p className="row">
      <span className="grow">{name}</span>
      <span className="muted">{text}</span>
    </p>
    <div className="meter">
      <i className={tone} style={{ width }} />
    </div>
  </div>
)

export const Bars = ({ title, sums }: { title: string; sums: Sums }) => {
  const sorted = sums.toSorted(([, a], [, b]) => b.value - a.value)
  return (
    <section className="card padded stack">
      <h2>{title}</h2>
      {sorted.map(([name, sum]) => (
        <Bar key={name} name={name} text={sum.text} width={share(sum.value, sorted[0]![1].value)} />
      ))}
    </section>
  )
}
