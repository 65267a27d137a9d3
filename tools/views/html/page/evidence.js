// The verdict and the incidents.

function meter(part, paint) {
    return html(
        "span.meter",
        html(`span.${paint}`, { style: `width:${100 * clamp(part || 0, 0, 1)}%` }),
    );
}

// A line without a label goes on from the one before, and one with a size is a table's row.
function labelledLines(lines) {
    const rows = [];
    for (const { label, text, size, is_count } of lines) {
        if (label || rows.length === 0) rows.push([is_count ? `${label} ×` : label, []]);
        rows.at(-1)[1].push(
            size
                ? html("div.sized", html("span.number", size), html("span", text))
                : html("div", text.trim()),
        );
    }
    return facts(rows);
}

// Who held the card when a call failed.
function cardBar(card) {
    const parts = [
        ["Allocated by this process", "allocated", card.allocated],
        ["Own context and code", "context", card.own - card.allocated],
        [card.is_inferred ? "Neighbours (inferred)" : "Neighbours", "neighbours", card.neighbours],
        ["Unexplained, perhaps own", "rest", card.unexplained],
        ["Free", "free", card.free],
    ].filter(([, paint, bytes]) => bytes >= 2 ** 20 || paint === "free");
    return partsBar(parts);
}

// Each part is a name, a paint and bytes.
function partsBar(parts) {
    return html(
        "div.card-bar",
        html(
            "div.segments",
            { "aria-hidden": true },
            parts.map(([, paint, bytes]) => html(`span.${paint}`, { style: `flex-grow:${bytes}` })),
        ),
        parts.map(([name, paint, bytes]) => legendEntry(paint, name, bytes)),
    );
}

function momentOf(detail, incident) {
    const device = detail.devices.find(({ ordinal }) => ordinal === incident.device);
    return device?.moments.find((each) => each.incident === incident.id);
}

// The line that held the most when the call failed, if this process is what filled the card. A
// place inside a framework's allocator is none.
function heaviestLine(detail, incident) {
    const moment = momentOf(detail, incident);
    const line = moment && linesOf(detail, moment)[0];
    return line?.lead &&
        !(line.cached && line.lead.paint === "native-other") &&
        incident.card &&
        line.bytes >= incident.card.total / 10 &&
        line.bytes > incident.card.neighbours
        ? line
        : null;
}

function heaviestPanel(line) {
    return html(
        "div.heaviest",
        html(
            "h3",
            line.cached
                ? `The line that grew ${line.owner.name}'s cache most`
                : "The line that held the most",
        ),
        html("code", { title: line.lead.place || null }, line.lead.name),
        html(
            "span.muted",
            lineBytes(line),
            line.blocks !== null && ` in ${counted(line.blocks, line.role ? "tensor" : "block")}`,
            line.role && line.role !== "other" && `: ${kindName(line).toLowerCase()}`,
        ),
        modelLines(line, 1),
    );
}

function roomSection({ room }) {
    return (
        room &&
        html(
            "section.card.verdict.whole",
            { id: "room" },
            html(
                "div",
                html("p.eyebrow", "Room"),
                html("h1", sentence(room.summary)),
                labelledLines(room.lines),
            ),
        )
    );
}

function verdictSection(run) {
    const { cause, summary, fix, holding, lines } = run.verdict;
    const detail = run.processes[0].detail;
    const root = run.verdict.is_incident && detail?.incidents.find((incident) => incident.is_root);
    const heaviest = root && heaviestLine(detail, root);
    const roles = root && rolesBar(momentOf(detail, root));
    return html(
        `section.card.verdict.${cause ? "failed" : "whole"}`,
        { id: "verdict", tabindex: -1 },
        html(
            "div",
            html(
                "p.eyebrow",
                cause ? "Verdict" : "No verdict",
                cause && html("span.pill.failed", cause),
            ),
            html("h1", sentence(summary)),
            labelledLines(heaviest ? lines : [...holding, ...lines]),
            fix && html("p.fix", html("strong", "Fix"), html("span", fix)),
        ),
        root?.card &&
            html(
                "div.verdict-side",
                heaviest && heaviestPanel(heaviest),
                roles && html("div", { id: "roles" }, html("h3", "The pool at the failure"), roles),
                html(
                    "div",
                    html(
                        "h3",
                        `GPU ${root.device} at the failure, of ${bytesText(root.card.total)}`,
                    ),
                    cardBar(root.card),
                ),
            ),
    );
}

function incidentBody(detail, incident, showMoment) {
    const frames = stackOf(detail, incident.stack);
    const hasMoment = detail.devices.some(({ moments }) =>
        moments.some((moment) => moment.incident === incident.id),
    );
    return html(
        "div.incident-body",
        labelledLines(incident.lines.filter(({ label }) => label !== null)),
        html(
            "div.verdict-side",
            incident.card &&
                html("div", html("h3", `GPU ${incident.device} then`), cardBar(incident.card)),
            hasMoment &&
                html(
                    "div",
                    button("What held the memory then", () => showMoment(incident)),
                ),
            frames.length > 0 &&
                html(
                    "div",
                    html("h3", "Stack, innermost first"),
                    html(
                        "div.stack-box",
                        { tabindex: 0 },
                        stackList(frames, leadOf(detail, incident.stack)),
                    ),
                ),
        ),
    );
}

function incidentsSection(process, showMoment) {
    const { detail } = process;
    const entry = (incident, index) =>
        html(
            "details.incident",
            { id: `incident-${incident.id}`, open: index === 0 ? "" : null },
            html(
                "summary",
                html(`span.badge.${incident.outcome}`, String(incident.id)),
                html(
                    "span.what",
                    html("code", incident.call),
                    " ",
                    html("span.muted", incident.status),
                ),
                html(`span.pill.${incident.outcome}`, incident.cause),
                html(
                    "span.muted.when",
                    `${incident.outcome}${incident.count > 1 ? `, ${counted(incident.count, "time")}` : ""} · ${timeText(incident.last)}`,
                ),
            ),
            incidentBody(detail, incident, showMoment),
        );
    const missing = process.incident_count - detail.incidents.length;
    return section(
        "incidents",
        "Incidents",
        html(
            "span.muted",
            process.incident_count > 0 && counted(process.incident_count, "kind") + " of failure",
        ),
        process.incident_count === 0 && html("p.muted", "The trace has none."),
        detail.incidents.map(entry),
        missing > 0 &&
            html(
                "p.aside",
                `${counted(missing, "more incident")} left out, to keep this file small. cuwhy report --all shows every one.`,
            ),
    );
}
