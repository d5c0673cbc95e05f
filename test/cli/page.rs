//! The report's page, as Chromium renders it.

use std::fs;

use serde_json::{Value, json};

use crate::Folder;

const CHROMIUM: &str = "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --user-data-dir=\"$PWD/browser\" --window-size=1200,900 \
    $([ \"$(id -u)\" != 0 ] || echo --no-sandbox)";

/// Goes after the page, and replaces it with what the browser has made of it.
const INSPECTOR: &str = "<script>onload = () => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const texts = (selector, within) => all(selector, within).map(it => it.textContent);
  const width = element => element.getBoundingClientRect().width;
  const facts = {
    title: document.title,
    tags: [...new Set(all('*').map(it => it.localName))],
    scripts: document.scripts.length,
    loads: performance.getEntriesByType('resource').length,
    overflows: document.documentElement.scrollWidth > innerWidth,
    bars: all('.chart a').map(link => ({
      place: link.textContent,
      tip: link.title,
      leads_to: document.querySelector(link.hash).closest('details').firstElementChild.firstChild.textContent,
      share: width(link.nextElementSibling.firstElementChild) / width(link.nextElementSibling),
    })),
    entries: all('details').map(entry => ({
      summary: texts('summary', entry)[0],
      is_shown: entry.querySelector('dl').checkVisibility(),
      source: texts('.source td:nth-child(2)', entry),
      dots: entry.open && all('circle', entry).filter(width).length,
      hollow_dots: all('circle.b', entry).length,
      arrows: all('line', entry).length,
    })),
  };
  document.body.textContent = '@@' + JSON.stringify(facts).replace(/[<>&@\\u00a0]/g,
    it => '\\\\u' + it.charCodeAt().toString(16).padStart(4, '0')) + '@@';
}</script>";

fn render(folder: &Folder) -> Value {
    let report = folder.run("polynest report --format html");
    assert_eq!(report.err, "");
    folder.write("report.html", report.out + INSPECTOR);
    let dom = folder.run(&format!("HOME=\"$PWD\" timeout 120 {CHROMIUM} --dump-dom \"file://$PWD/report.html\"")).out;
    let facts = dom.split("@@").nth(1).and_then(|facts| serde_json::from_str(facts).ok());
    let facts: Value = facts.unwrap_or_else(|| panic!("the page was not inspected:\n{dom:.2000}"));
    let own = ["title", "scripts", "loads", "overflows"].map(|key| &facts[key]);
    assert_eq!(json!(own), json!(["polynest report", 1, 0, false]));
    facts
}

#[test]
fn names_and_source_stay_text() {
    const NAME: &str = "\"><img src=x onerror=document.title=1>&amp;{{7*7}}.c";
    const COMMENT: &str = "</td></table><script>document.title = 2</script><!-- &lt; {% raw %} <b>";
    let folder = Folder::new();
    let source = crate::text(&folder.read("three_nests.c"));
    folder.write(NAME, source.replace("b[k * n + j];", &format!("b[k * n + j]; // {COMMENT}")));
    folder.run("polynest --profile cc -O3 -march=x86-64-v3 ./*img*.c; ./a.out");
    let page = render(&folder);
    assert!(!page["tags"].as_array().unwrap().iter().any(|tag| tag == "img" || tag == "b"), "{}", page["tags"]);

    let place = format!("{NAME}:6 in product");
    let bar = page["bars"].as_array().unwrap().iter().find(|bar| bar["place"] == *place).unwrap();
    assert_eq!((&bar["tip"], &bar["leads_to"]), (&json!(place), &json!(format!("{place}: "))));
    let entry = |function: &str| {
        let is_it = |entry: &&Value| entry["summary"].as_str().unwrap().contains(&format!(" in {function}: "));
        page["entries"].as_array().unwrap().iter().find(is_it).unwrap()
    };
    let product = entry("product");
    assert!(product["source"][2].as_str().unwrap().ends_with(COMMENT), "{product}");
    assert_eq!((&product["is_shown"], &product["dots"]), (&json!(true), &json!(64)));
    assert!(product["hollow_dots"].as_u64() > Some(0), "{product}");
    assert_eq!(entry("chain")["arrows"], 1);
}

#[test]
fn a_thousand_nests_have_an_entry_each_and_the_costliest_a_bar() {
    const NESTS: u64 = 1000;
    let folder = Folder::new();
    folder.run("polynest --profile --only-function product cc -O3 three_nests.c; POLYNEST_PROFILE=one ./a.out");
    let file = fs::read(fs::read_dir(folder.path("one")).unwrap().next().unwrap().unwrap().path()).unwrap();
    let [version, description, counters] = file.splitn(3, |&byte| byte == b'\n').collect::<Vec<_>>()[..] else {
        panic!("a profile has two lines before its counters")
    };
    for number in 1..=NESTS {
        let description = crate::text(description).replace("\"product\"", &format!("\"product{number}\""));
        // One call of so many milliseconds.
        let mut counters = vec![0; counters.len()];
        counters[..16].copy_from_slice([1, number * 1_000_000].map(u64::to_le_bytes).as_flattened());
        let copy = [version, description.as_bytes(), &counters].join(&b'\n');
        folder.write(&format!("polynest-profile/{number}.profile"), copy);
    }

    let page = render(&folder);
    let (bars, entries) = (page["bars"].as_array().unwrap(), page["entries"].as_array().unwrap());
    assert_eq!((bars.len(), entries.len() as u64), (30, NESTS));
    for (entry, number) in entries.iter().zip((1..=NESTS).rev()) {
        crate::assert_has(entry["summary"].as_str().unwrap(), &format!(" in product{number}: "));
        assert_eq!(entry["is_shown"], number > NESTS - 5);
    }
    for (bar, number) in bars.iter().zip((1..=NESTS).rev()) {
        assert_eq!(bar["leads_to"], format!("three_nests.c:6 in product{number}: "));
        assert!((bar["share"].as_f64().unwrap() - number as f64 / NESTS as f64).abs() < 0.002, "{bar}");
    }
}
