// Everything about one process: its figures, timeline, holders, incidents and software.

function tile(label, value, note) {
    return html("div.tile", html("span.muted", label), html("strong", value), html("small", note));
}

function tiles(process, device) {
    return html(
        "div.tiles",
        device?.pool &&
            tile("Tensors' peak", bytesText(device.pool.peak), `in ${device.pool.owner}'s pool`),
        device && [
            tile(
                "Peak",
                bytesText(device.peak),
                device.total > 0
                    ? `${shareText(device.peak, device.total)} of ${bytesText(device.total)}`
                    : "",
            ),
            tile(
                process.is_complete ? "Never freed" : "Held at the last record",
                bytesText(device.live),
                `in ${counted(device.live_blocks, "block")}`,
            ),
            tile(
                "Allocations",
                device.allocations.toLocaleString("en"),
                device.managed_peak > 0
                    ? `managed, apart: ${bytesText(device.managed_peak)} at most`
                    : "through the driver",
            ),
        ],
        tile(
            "Traced for",
            timeText(process.seconds),
            process.started !== null && `from ${dateText(process.started)}`,
        ),
    );
}

function softwareSection(process) {
    const { detail } = process;
    const row = ({ name, version, observed, path }) =>
        html(
            "tr",
            html("td.nowrap", name),
            html("td.nowrap", version ?? ""),
            html(
                "td.nowrap.muted",
                observed === null ? "" : observed ? "observed" : "not observed",
            ),
            html(
                "td.wide",
                path
                    ? html("code", path)
                    : html("span.muted", observed === false && "not used, or linked statically"),
            ),
        );
    return section(
        "software",
        "Libraries and versions",
        null,
        table(["Library", "Version", "Calls", "File"], detail.libraries.map(row)),
        facts([
            ["command", detail.command && html("code", detail.command)],
            ["trace", html("code", process.trace)],
            [
                "variables",
                detail.variables.length > 0 &&
                    detail.variables.map((line) => html("div", html("code", line))),
            ],
        ]),
    );
}

class ProcessView {
    constructor(process) {
        const { devices, incidents } = process.detail;
        Object.assign(this, { process, devices, element: html("div.column") });
        const root = incidents.find((incident) => incident.is_root);
        const largest = devices
            .filter(({ ordinal }) => ordinal !== null)
            .sort((a, b) => b.peak - a.peak)[0];
        this.show(
            devices.find(({ ordinal }) => ordinal !== null && ordinal === root?.device) ??
                largest ??
                devices[0],
        );
    }

    show(device) {
        const { process, devices } = this;
        const choose = (index) => {
            this.show(devices[index]);
            document.getElementById("device").focus();
        };
        this.holders = device && new Holders(process.detail, device);
        put(
            this.element,
            html(
                "section.process",
                { id: "process", tabindex: -1 },
                html(
                    "div.card-head",
                    html("h2", process.name, " ", html("span.muted", process.ending)),
                    devices.length > 1 &&
                        menu(
                            "device",
                            "Memory of",
                            devices.map(deviceName),
                            devices.indexOf(device),
                            choose,
                        ),
                ),
                process.detail.command && html("code.command", process.detail.command),
                process.detail.notes.map(({ text }) => html("p.note", sentence(text))),
                tiles(process, device),
            ),
            process.detail.threads.length > 0 &&
                section("threads", "Threads", null, labelledLines(process.detail.threads)),
            device && [
                new Timeline(process, device, (incident) => this.openIncident(incident)).element,
                this.holders.element,
            ],
            incidentsSection(process, (incident) => this.showMoment(incident)),
            softwareSection(process),
        );
    }

    openIncident({ id }) {
        const entry = document.getElementById(`incident-${id}`);
        entry.open = true;
        goTo(entry.querySelector("summary"));
    }

    showMoment({ id }) {
        const at = (device) => device.moments.find(({ incident }) => incident === id);
        if (!at(this.holders.device)) this.show(this.devices.find(at));
        this.holders.show(at(this.holders.device));
        goTo(this.holders.element);
    }
}
