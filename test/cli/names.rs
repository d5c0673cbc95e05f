//! Explanations speak of the source: its names, its order of subscripts, and estimates at named sizes.

use crate::{Folder, assert_has};

const C: &str = "typedef struct { float x, y; } point;
void spread(int rows, int n, int depth, const float *w, float *out) {
  #pragma omp parallel for collapse(2)
  for (int r = 0; r < rows; r++)
    for (int c = 0; c < n; c++)
      for (int d = 0; d < depth; d++) out[r * n + c] += w[d * n + c];
}
void drain(long left, int n, point *to, const point *from) {
  while (left--) {
    for (int k = 0; k < n; k++) to->x += from[k].y;
    to++;
  }
}";

const CXX: &str = "#include <vector>
struct Star { double mass, pull; };
struct Sky {
  std::vector<Star> stars;
  void weigh(std::vector<std::vector<double>> &table);
};
void Sky::weigh(std::vector<std::vector<double>> &table) {
  for (Star &star : stars) star.pull = 2 * star.mass;
  for (unsigned long col = 0; col < table[0].size(); col++)
    for (unsigned long row = 0; row < table.size(); row++) table[row][col] *= 2;
}";

const FORTRAN: &str = "module fields
  real, allocatable :: heat(:, :)
end module
subroutine relax(n, edge, part)
  use fields
  integer :: n, i, j
  real :: edge(0:n + 1, -1:n), part(:, 2:)
  do i = 1, n
    do j = 2, n
      edge(i - 1, j) = part(i, j + 1) + heat(i, j)
    end do
  end do
  part = heat
end";

const RUST: &str = "#[no_mangle]
pub fn layer(inputs: &[f32], weights: &[f32], outputs: &mut [f32], n: usize, m: usize) {
    for (sample, results) in inputs.chunks_exact(n).zip(outputs.chunks_exact_mut(m)) {
        for (unit, result) in weights.chunks_exact(n).zip(results.iter_mut()) {
            *result = sample.iter().zip(unit).map(|(x, w)| x * w).sum::<f32>();
        }
    }
}";

/// Whether a word is one that a compiler makes up, or a letter with a number in place of a name.
fn is_made_up(word: &str) -> bool {
    let is_numbered = |stem| word.strip_prefix(stem).is_some_and(|rest: &str| rest.starts_with(char::is_numeric));
    ["L", "A", "n", "_", "%", "arg", "line", "byte", "0x", "iter"].into_iter().any(is_numbered)
        || ["_Z", "_Q", "_R", "_M_", "__", "omp", "indvars", "sroa", "value_"]
            .iter()
            .any(|start| word.starts_with(start))
        || ["iter", "iv", "accum"].contains(&word)
}

#[track_caller]
fn assert_no_leak(text: &str) {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "_%".contains(letter);
    for line in text.lines().filter(|line| !line.trim_start().starts_with("\"symbol\"")) {
        // A script has to tell the nests of a parallel region from those around it.
        let line = line.replace(".omp_outlined#", "#");
        let leak = line.split(|letter| !is_in_word(letter)).find(|word| is_made_up(word));
        assert!(leak.is_none(), "{leak:?} in `{line}` of:\n{text}");
    }
}

/// The JSON has all that the text and the graph are made from.
#[track_caller]
fn explains(file: &str, source: &str, flags: &str, parts: &[&str]) {
    let folder = Folder::new();
    folder.write(file, source);
    let json = folder.run(&format!("polynest --force explain --format json {file} -- {flags}")).out;
    assert_no_leak(&json);
    parts.iter().for_each(|part| assert_has(&json, part));
}

#[test]
fn c_has_its_counters_and_fields_also_under_openmp() {
    let parts = ["\"function\": \"spread\"", "w[d][c_index]", "to[left_index].x", "from[k].y"];
    explains("names.c", C, "-fopenmp", &parts);
}

#[test]
fn cxx_has_its_members_and_containers() {
    explains("names.cpp", CXX, "", &["stars[star_index].pull = ", "table[row][col]", "table[0].size()"]);
}

#[test]
fn fortran_has_its_order_and_lower_bounds() {
    let parts = ["\"function\": \"relax\"", "edge(i - 1, j) = ", "part(i, j + 1)", "heat(i, j)", "= heat(dim1, dim2)"];
    explains("names.f90", FORTRAN, "", &parts);
}

#[test]
fn a_time_loop_and_a_contiguous_array_keep_their_names_in_fortran() {
    let source = "subroutine smooth(grid, sweeps)
      real, contiguous :: grid(:, :)
      integer :: sweeps, sweep, x, y
      do sweep = 1, sweeps
        do y = 2, size(grid, 2) - 1
          do x = 2, size(grid, 1) - 1
            grid(x, y) = grid(x - 1, y) + grid(x, y + 1)
          end do
        end do
      end do
    end";
    explains("smooth.f90", source, "", &["\"sweep\"", "size(grid,1)", "grid(x - 1, y)"]);
}

#[test]
fn fortran_has_the_declared_shape_where_the_model_has_another() {
    let source = "subroutine shapes(q, c, lo, hi, m)
      integer :: lo, hi, m, i, j, k
      real :: q(5, -2:64, 0:63), c(lo:hi, m)
      do k = 0, 63
        do j = -1, 63
          q(2, j, k) = q(4, j + 1, k)
        end do
      end do
      do i = lo, hi
        do j = 1, m, 2
          c(i, j) = c(i, j) * 2
        end do
      end do
      do j = 1, m
        print *, j
        do i = lo, hi
          c(i, j) = c(i, j) / 3
        end do
      end do
    end";
    let folder = Folder::new();
    folder.write("shapes.f90", source);
    let json = folder.run("polynest explain --format json shapes.f90").out;
    for part in ["q(2, j, k) = q(4, j + 1, k)", "c(i, 2*j_index + 1) * 2", "c(i, ...) / 3"] {
        assert_has(&json, part);
    }
}

#[test]
fn a_script_says_what_its_sizes_stand_for() {
    let source = "void shade(int w, int h, int pad, float *a) {
      for (int x = 0; x < w / pad; x++) for (int y = 0; y < h; y++) a[y * w + x] += y; }";
    let folder = Folder::new();
    folder.write("shade.c", source);
    assert_has(&folder.run("polynest explain shade.c").out, "# size is (w");
}

#[test]
fn rust_has_the_variables_of_its_iterators() {
    explains("names.rs", RUST, "", &["outputs[sample_index][unit_index]", "weights["]);
}

#[test]
fn remarks_and_scripts_have_names_without_debug_information() {
    let folder = Folder::new();
    folder.write("names.f90", FORTRAN);
    let remarks = folder.run("polynest fc -O2 -c -Rpass=polynest -Rpass-missed=polynest names.f90").err;
    assert_has(&remarks, "reordered to j i");
    assert_no_leak(&remarks);
    folder.run("polynest --export-schedules scripts fc -O2 -c names.f90");
    assert_has(&folder.run("cat scripts/*").out, "edge(i - 1, j) = ");

    let analysis = || folder.run("polynest cc -O2 -c -Rpass-analysis=polynest product.c").err;
    let first = analysis();
    assert_has(&first, "distinct subscripts of c ");
    assert_eq!(first, analysis());
    assert!(!folder.run("llvm-readelf-22 -S product.o names.o").out.contains(".debug_"));
}

#[test]
fn a_refusal_on_cost_has_its_estimate() {
    let folder = Folder::new();
    folder.write(
        "add.c",
        "void add(int count, float *restrict a, float *b) { for (int i = 0; i < count; i++) a[i] += b[i]; }",
    );
    let json = folder.run("polynest explain --format json --cpu x86-64-v3 add.c").out;
    let nest = &serde_json::from_str::<serde_json::Value>(&json).unwrap()["nests"][0];
    let gain = nest["estimated_gain"].as_f64().unwrap();
    assert_has(nest["summary"].as_str().unwrap(), &format!("(the best is estimated at {gain:.2}x for count = "));
}

/// The typical sizes break what the model assumes here, and a gain at those would mean nothing.
#[test]
fn a_gain_is_told_at_sizes_where_the_new_code_runs() {
    let folder = Folder::new();
    let source =
        "void window(long first, long n, long len, long taps, unsigned *y, unsigned *x, unsigned *w, unsigned *r) {
      for (long i = first; i < n; i++) {
        r[i % len] = x[i];
        unsigned sum = 0;
        for (long j = i - taps; j < i; j++) sum += w[j - i + taps] * r[j % len];
        y[i] = sum; } }";
    folder.write("window.c", source);
    let json = folder.run("polynest explain --format json --cpu x86-64-v3 window.c").out;
    let nest = &serde_json::from_str::<serde_json::Value>(&json).unwrap()["nests"][0];
    assert!(nest["verdict"] == "transformed" && nest["estimated_gain"].as_f64() > Some(1.1), "{json}");
}
