#include "link/comparison.h"

using bench::Cell;

Comparison::Comparison(std::string key, const std::string &subject, TimeUnit unit, std::vector<Contender> contenders,
                       std::vector<Speedup> speedups)
    : table{std::move(key), subject + " (" + unit.name + "; vs = peer's time / jitcore's)", {}},
      unit(unit),
      contenders(std::move(contenders)),
      speedups(std::move(speedups)) {
    for (const Contender &contender : this->contenders) table.columns.push_back(contender.name);
    for (const Speedup &speedup : this->speedups) table.columns.push_back(speedup.column);
    table.columns.push_back("target");
}

void Comparison::add_row(const std::string &name, const std::vector<bench::Outcome> &outcomes, size_t figure,
                         const std::string &target) {
    std::vector<Cell> cells;
    for (size_t i = 0; i < contenders.size(); i++)
        cells.push_back(outcomes[i].succeeded() ? Cell::number(outcomes[i].figures[figure] / unit.seconds, unit.name)
                                                : note_failure(table, contenders[i].name + " on " + name, outcomes[i]));

    auto best_time = [&](const std::vector<Family> &families) {
        std::optional<double> best;
        for (size_t i = 0; i < contenders.size(); i++) {
            bool counts = cells[i].value && std::count(families.begin(), families.end(), contenders[i].family);
            if (counts && (!best || cells[i].value < best)) best = cells[i].value;
        }
        return best;
    };
    for (const Speedup &speedup : speedups)
        cells.push_back(Cell::ratio(best_time(speedup.peers), best_time({Family::jitcore})));
    cells.push_back(Cell::word(target));
    table.rows.push_back({name, cells});
}

Cell note_failure(bench::Table &table, const std::string &subject, const bench::Outcome &outcome) {
    table.notes.push_back(subject + " " + outcome.failure + ": " + outcome.detail);
    return Cell::word(outcome.failure);
}
