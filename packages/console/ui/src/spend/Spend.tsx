import { useQuery } from "@tanstack/react-query"
import { ChartColumn } from "lucide-react"
import { useState } from "react"
import { useOverview } from "../api/catalog.ts"
import { listAll } from "../api/http.ts"
import type { Budget, SpendTotal } from "../api/wire.ts"
import { count, plural, tokensOf } from "../parts/format.ts"
import { Choice, Figures, Page } from "../parts/layout.tsx"
import { Empty, Loaded } from "../parts/states.tsx"
import { Budgets } from "./Budgets.tsx"
import { Bars, Columns, sumOf, type Unit } from "./charts.tsx"

const lastDays = (length: number) =>
  Array.from({ length }, (_, at) => new Date(Date.now() - (length - 1 - at) * 86_400_000).toISOString().slice(0, 10))

export const Spend = () => {
  const { features } = useOverview()
  const [scope, setScope] = useState<"own" | "tenant">("own")
  const [range, setRange] = useState<"7" | "30" | "90">("30")
  const [chosenUnit, setUnit] = useState<Unit>()
  const days = lastDays(Number(range))
  const query = useQuery({
    queryKey: ["spend", scope, days[0]],
    queryFn: () =>
      Promise.all([
        listAll<SpendTotal>(`/spend?scope=${scope}&since=${days[0]}T00:00:00Z`),
        listAll<Budget>(`/budgets?scope=${scope}`)
      ])
  })
  const [totals, budgets] = query.data ?? [[], []]
  const total = (of: (row: SpendTotal) => number) => totals.reduce((sum, row) => sum + of(row), 0)
  const unit = chosenUnit ?? (total(({ usd }) => usd) > 0 ? "usd" : "tokens")
  const sumsBy = (key: "day" | "model" | "agent", names = [...new Set(totals.map((row) => row[key]!))]) =>
    names.map(
      (name) =>
        [
          name,
          sumOf(
            totals.filter((row) => row[key] === name),
            unit
          )
        ] as const
    )
  const daily = budgets.find(
    (it) => it.period === "day" && it.unit === unit && it.per === (scope === "own" ? "principal" : "tenant")
  )
  const unpriced = total(({ unpricedCalls }) => unpricedCalls)
  return (
    <Page title="Spend" lead="What model calls have cost.">
      <div className="row wrap">
        {features.includes("tenant_spend") && (
          <Choice label="Whose" value={scope} set={setScope} options={{ own: "Mine", tenant: "Everyone's" }} />
        )}
        <Choice label="Period" value={range} set={setRange} options={{ 7: "7 days", 30: "30 days", 90: "90 days" }} />
        <Choice<Unit> label="Unit" value={unit} set={setUnit} options={{ usd: "Cost", tokens: "Tokens" }} />
      </div>
      <Loaded query={query} what="these figures">
        {() => (
          <>
            {totals.length === 0 ? (
              <Empty icon={ChartColumn} title="Nothing spent">
                No model was called in these {range} days.
              </Empty>
            ) : (
              <>
                <Figures
                  figures={{
                    Cost: sumOf(totals, "usd").text,
                    Tokens: count(total(({ usage }) => tokensOf(usage))),
                    "Model calls": count(total(({ calls }) => calls))
                  }}
                />
                {unpriced > 0 && (
                  <p className="muted">The cost leaves out {plural(unpriced, "call")} of models that have no price.</p>
                )}
                <Columns days={sumsBy("day", days)} unit={unit} budget={daily} />
                <div className="pair">
                  <Bars title="By model" sums={sumsBy("model")} />
                  <Bars title="By agent" sums={sumsBy("agent")} />
                </div>
              </>
            )}
            <Budgets budgets={budgets} />
          </>
        )}
      </Loaded>
    </Page>
  )
}
