// Results as aligned tables for people, and as TSV for charts.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

struct Cell {
    std::string text = "-";
    std::optional<double> value;
    std::string unit;

    static Cell word(std::string text) { return {std::move(text), std::nullopt, ""}; }

    // Shown to at least three significant digits, or whole if it is a whole number.
    static Cell number(double value, std::string unit) {
        double size = std::abs(value);
        int decimals = size >= 100 || value == std::floor(value) ? 0 : size >= 10 ? 1 : size >= 1 ? 2 : 3;
        char text[64];
        std::snprintf(text, sizeof text, "%.*f", decimals, value);
        return {text, value, std::move(unit)};
    }

    static Cell ratio(std::optional<double> numerator, std::optional<double> denominator) {
        if (!numerator || !denominator || *denominator == 0) return {};
        Cell cell = number(*numerator / *denominator, "ratio");
        cell.text += "x";
        return cell;
    }
};

struct Table {
    struct Row {
        std::string name;
        std::vector<Cell> cells;
    };

    std::string key;  // Names the table in the TSV file.
    std::string title;
    std::vector<std::string> columns;
    std::vector<Row> rows = {};
    std::vector<std::string> notes = {};

    void print() const {
        std::vector<std::vector<std::string>> lines{{""}};
        lines[0].insert(lines[0].end(), columns.begin(), columns.end());
        for (const Row &row : rows) {
            lines.push_back({row.name});
            for (const Cell &cell : row.cells) lines.back().push_back(cell.text);
        }
        std::vector<int> widths(lines[0].size());
        for (const auto &line : lines)
            for (size_t i = 0; i < line.size(); i++) widths.at(i) = std::max<int>(widths.at(i), line[i].size());

        std::printf("\n%s\n", title.c_str());
        for (const auto &line : lines) {
            std::printf("  %-*s", widths[0], line[0].c_str());
            for (size_t i = 1; i < line.size(); i++) std::printf("  %*s", widths[i], line[i].c_str());
            std::printf("\n");
        }
        for (const std::string &note : notes) std::printf("  * %.150s\n", note.c_str());
        std::fflush(stdout);
    }
};

// Prints each table, and writes it with one line per cell. A cell with no value has its text there instead.
class Report {
public:
    explicit Report(const std::string &tsv_path) : tsv(tsv_path) {
        if (!tsv) throw std::runtime_error("cannot write " + tsv_path);
        tsv << "table\trow\tcolumn\tvalue\tunit\ttext\n";
    }

    void add(const Table &table) {
        if (table.rows.empty()) return;
        table.print();
        for (const Table::Row &row : table.rows) {
            for (size_t i = 0; i < row.cells.size(); i++) {
                const Cell &cell = row.cells[i];
                tsv << table.key << '\t' << row.name << '\t' << table.columns[i] << '\t';
                if (cell.value) tsv << *cell.value;
                tsv << '\t' << cell.unit << '\t' << (cell.value ? "" : cell.text) << '\n';
            }
        }
        tsv.flush();
    }

private:
    std::ofstream tsv;
};

}  // namespace bench
