// What was spent, and every run.

import { api } from "../api.js";
import { h } from "../dom.js";
import { heading, section } from "../parts/blocks.js";
import { spendChart } from "../parts/charts.js";
import { runSearch } from "../parts/run-search.js";
import { dollars } from "../words.js";

const DAYS = 30;

export default async function activityPage(page) {
  const days = Array.from({ length: DAYS }, (_, n) =>
    new Date(Date.now() - (DAYS - 1 - n) * 864e5).toISOString().slice(0, 10),
  );
  const months = [...new Set(days.map((day) => day.slice(0, 7)))];
  const [installs, ...monthly] = await Promise.all([
    api.all("v1/installs"),
    ...months.map((month) => api.all(`v1/me/spend?month=${month}`)),
  ]);
  const spend = monthly.flat().filter((row) => days.includes(row.day));
  const about = `${dollars(spend.reduce((sum, row) => sum + row.usd, 0))} in the last ${DAYS} days, by day in UTC`;
  const runs = await runSearch("v1/runs", page, installs);
  const chart = spend.length
    ? h(".card.stack", spendChart(spend, days))
    : h("p.none", "An agent that sleeps costs nothing.");
  return {
    title: "Activity",
    body: [heading("Activity"), section("Spend", { about }, chart), section("Runs", {}, runs)],
  };
}
