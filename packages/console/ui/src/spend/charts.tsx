import type { Budget } from "../api/wire.ts"
import { dollars, inWords, plural } from "../parts/format.ts"

export type Unit = Budget["unit"]
type Sums = ReadonlyArray<readonly [name: string, sum: number]>

export const amount = (unit: Unit, value: number): string => (unit === "usd" ? dollars(value) : plural(value, "token"))

const share = (value: number, whole: number) => `${Math.min(100, (value / (whole || 1)) * 100)}%`
const dayName = (day: string) =>
  new Date(day).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" })

export const Columns = ({ days, unit, budget }: { days: Sums; unit: Unit; budget: Budget | undefined }) => {
  const top = Math.max(budget?.limit ?? 0, ...days.map(([, sum]) => sum))
  return (
    <section className="card padded stack">
      <h2 className="row">
        <span className="grow">By day (UTC)</span>
        <small className="muted">Top of the scale: {amount(unit, top)}</small>
      </h2>
      <div className="columns">
        {budget && (
          <span className="limit" style={{ bottom: share(budget.limit, top) }}>
            Budget: {amount(unit, budget.limit)}
          </span>
        )}
        {days.map(([day, sum]) => {
          const label = `${dayName(day)}: ${amount(unit, sum)}`
          return (
            <span key={day} role="img" aria-label={label} title={label}>
              <i style={{ height: share(sum, top) }} />
            </span>
          )
        })}
      </div>
      <small className="row axis muted">
        {[0, days.length >> 1, -1].map((at) => (
          <span key={at}>{dayName(days.at(at)![0])}</span>
        ))}
      </small>
    </section>
  )
}

const Bar = ({ name, text, width, tone = "" }: { name: string; text: string; width: string; tone?: string }) => (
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

export const Bars = ({ title, sums, unit }: { title: string; sums: Sums; unit: Unit }) => {
  const sorted = sums.toSorted(([, a], [, b]) => b - a)
  return (
    <section className="card padded stack">
      <h2>{title}</h2>
      {sorted.map(([name, sum]) => (
        <Bar key={name} name={name} text={amount(unit, sum)} width={share(sum, sorted[0]![1])} />
      ))}
    </section>
  )
}

export const Budgets = ({ budgets }: { budgets: ReadonlyArray<Budget> }) => (
  <section className="card padded stack">
    <h2>Budgets</h2>
    {budgets.length === 0 && <p className="muted">This app lists no budgets.</p>}
    {budgets.map(({ name, unit, limit, per, period, use }, at) => {
      const title = `${inWords(name)} · ${per === "global" ? "shared" : `per ${per === "principal" ? "person" : per}`}${period === "forever" ? "" : `, each ${period}`}`
      if (!use)
        return (
          <p key={at} className="row">
            <span className="grow">{title}</span>
            <span className="muted">Up to {amount(unit, limit)}</span>
          </p>
        )
      const used = use.spent + use.reserved
      return (
        <Bar
          key={at}
          name={title}
          text={`${amount(unit, used)} of ${amount(unit, limit)}`}
          width={share(used, limit)}
          tone={used >= limit * 0.9 ? "failed" : ""}
        />
      )
    })}
  </section>
)
