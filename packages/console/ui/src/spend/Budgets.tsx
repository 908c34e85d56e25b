import type { Budget } from "../api/wire.ts"
import { inWords } from "../parts/format.ts"
import { Fold } from "../parts/layout.tsx"
import { amount, Bar, share } from "./charts.tsx"

type Person = NonNullable<Budget["people"]>[number]

const titleOf = ({ name, per, period }: Budget) => {
  const whose = per === "global" ? "shared" : `per ${per === "principal" ? "person" : per}`
  return `${inWords(name)} · ${whose}${period === "forever" ? "" : `, each ${period}`}`
}

const Use = (props: { name: string; used: number; budget: Budget; atLimit?: boolean }) => {
  const { name, used, budget, atLimit = false } = props
  return (
    <Bar
      name={
        <>
          {name} {atLimit && <span className="badge bad">Reached the limit</span>}
        </>
      }
      text={`${amount(budget.unit, used)} of ${amount(budget.unit, budget.limit)}`}
      width={share(used, budget.limit)}
      tone={atLimit || used >= budget.limit * 0.9 ? "failed" : ""}
    />
  )
}

const Limit = ({ budget }: { budget: Budget }) => (
  <p className="row">
    <span className="grow">{titleOf(budget)}</span>
    <span className="muted">Up to {amount(budget.unit, budget.limit)}</span>
  </p>
)

const peopleAtOnce = 10

const People = ({ budget, people }: { budget: Budget; people: ReadonlyArray<Person> }) => {
  const bars = people.map(({ id, ...use }) => <Use key={id} name={id} budget={budget} {...use} />)
  return (
    <div className="stack people" role="group" aria-label={titleOf(budget)}>
      <Limit budget={budget} />
      {people.length === 0 && <p className="muted">Nobody has used any of it.</p>}
      {bars.slice(0, peopleAtOnce)}
      {bars.length > peopleAtOnce && (
        <Fold className="muted" summary={`The next ${bars.length - peopleAtOnce}`}>
          {bars.slice(peopleAtOnce)}
        </Fold>
      )}
    </div>
  )
}

export const Budgets = ({ budgets }: { budgets: ReadonlyArray<Budget> }) => (
  <section className="card padded stack">
    <h2>Budgets</h2>
    {budgets.length === 0 && <p className="muted">This app lists no budgets.</p>}
    {budgets.map((budget, at) => {
      const { people, use } = budget
      if (people) return <People key={at} budget={budget} people={people} />
      if (!use) return <Limit key={at} budget={budget} />
      return <Use key={at} name={titleOf(budget)} used={use.spent + use.reserved} budget={budget} />
    })}
  </section>
)
