// Several jobs in one plot.

import { viewChanges } from "./api.js";
import { element, show } from "./view.js";

export function comparePage(ids) {
  const view = element("div");
  const waiting = element("p", { className: "card empty", hidden: true }, "None of these jobs has a value yet.");
  const root = element("div", {}, element("h1", {}, `${ids.length} jobs compared`), waiting, view);
  const changes = viewChanges(`dashboard/comparison?${new URLSearchParams(ids.map((id) => ["id", id]))}`);
  const refresh = async () => {
    const content = await changes();
    if (!content || !root.isConnected) return;
    waiting.hidden = content.pictures.length > 0;
    show(view, content);
  };
  return { root, refresh };
}
