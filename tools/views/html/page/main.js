// The page as a whole: its head, the theme, and which run and process are shown.

const report = JSON.parse(document.getElementById("report").textContent);

// The document holds frames as short lists, as they are most of its size.
function expandFrames({ detail }) {
    if (!detail) return;
    detail.frames = detail.frames.map(([name, place, isPython, isOwn, library]) => ({
        name,
        place: detail.places[place],
        is_own: Boolean(isOwn),
        package: detail.places[library],
        paint: isOwn
            ? isPython
                ? "python-own"
                : "native-own"
            : isPython
              ? "python-other"
              : "native-other",
    }));
}

function themeButton() {
    const system = matchMedia("(prefers-color-scheme: dark)");
    const root = document.documentElement;
    const toggle = button("", () => set(root.dataset.theme !== "dark"), { id: "theme" });
    function set(isDark) {
        root.dataset.theme = isDark ? "dark" : "light";
        put(toggle, isDark ? "Light" : "Dark").setAttribute(
            "aria-label",
            `Use the ${isDark ? "light" : "dark"} theme`,
        );
    }
    system.addEventListener("change", () => set(system.matches));
    set(system.matches);
    return toggle;
}

function processElement(process) {
    if (process.detail) return new ProcessView(process).element;
    return section(
        "process",
        process.name,
        null,
        html("p", "Its details were left out, to keep this file small. For a page of its own:"),
        html(
            "p",
            html(
                "code",
                { id: "own-page" },
                `cuwhy report --html process.html '${process.trace.replaceAll("'", "'\\''")}'`,
            ),
        ),
    );
}

function showRun(run, main, nav) {
    const place = html("div");
    const link = ([id, name]) => document.getElementById(id) && html("a", { href: `#${id}` }, name);
    const choose = (process) => {
        put(place, processElement(process));
        const ranksLink = ["ranks", document.getElementById("ranks-title").textContent];
        const links = [
            ["timeline", "Timeline"],
            ["holders", "Flame graph"],
            ["incidents", "Incidents"],
            ["software", "Libraries"],
        ];
        put(
            nav,
            [
                ["verdict", "Verdict"],
                ...(isJob ? [ranksLink, ...links] : [...links, ranksLink]),
            ].map(link),
        );
    };
    const isJob = run.processes.length > 1;
    const [first] = run.processes;
    const ranks = new Ranks(run, first, choose).element;
    put(main, roomSection(run), verdictSection(run), isJob ? [ranks, place] : [place, ranks]);
    choose(first);
}

function runName(run) {
    return `${dateText(run.processes[0].started)} · ${run.verdict.cause ?? "no verdict"} · ${counted(run.process_count, "process", "processes")}`;
}

function start() {
    const [main, nav] = [html("main.column"), html("nav", { "aria-label": "Sections" })];
    report.runs.forEach((run) => run.processes.forEach(expandFrames));
    document.body.append(
        html(
            "header",
            html(
                "div.masthead",
                html("span.wordmark", "cuwhy"),
                nav,
                html(
                    "div.controls",
                    report.runs.length > 1 &&
                        menu("run", "Run", report.runs.map(runName), report.first_run, (index) =>
                            showRun(report.runs[index], main, nav),
                        ),
                    themeButton(),
                ),
            ),
        ),
        main,
        html(
            "footer",
            report.left_out && html("p", { id: "left-out" }, report.left_out),
            html(
                "p",
                `Made by cuwhy ${report.version} on ${dateText(report.made)}. Times count from each process's first CUDA call.`,
            ),
        ),
    );
    showRun(report.runs[report.first_run], main, nav);
    document.addEventListener("keydown", (event) => {
        if (!event.target.matches("input[type=search], select"))
            onKeys({ "/": () => document.getElementById("search")?.focus() })(event);
    });
}

start();
