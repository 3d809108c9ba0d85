// Lennard-Jones forces between clusters of four atoms. Each four lanes hold a different neighbouring cluster, which
// meets the own cluster's atoms one at a time.
#pragma once

#include "kernels/cpu/simd/bundle.h"
#include "kernels/cpu/simd/search.h"

namespace md::cpu::MD_ISA {

using Atoms = Bundle<4>;  // the own cluster's

template <LjRule Rule, bool Switch, bool Energy>
class LjRun {
public:
    MD_FORMULA LjRun(const LjTask& task, const ClusterRun& run)
        : task_(task), parameters_(run.parameters), own_(run.parameters[run.cluster]) {
        const Cluster& own = task.position[run.cluster];
        position_ = {spread(own.x), spread(own.y), spread(own.z)};
    }

    // A vector of neighbours, part of the way through the formula.
    struct Approach {
        Vector<Atoms> offset;
        Atoms inverse;  // of the distance squared; 0 for a pair that is left out. A switch does its own cutting off
    };

    template <bool Shifted, bool Masked>
    MD_FORMULA void approach(const int* entries, const std::uint32_t* masks, Approach& result) const {
        Vectors other = load_clusters(task_.position, entries, cluster_of);
        auto kept = hn::Zero(kInts);
        if constexpr (Shifted) other += load_clusters(task_.shifts, entries, shift_of);
        if constexpr (Masked) {
            const hn::Rebind<std::uint8_t, IntTag<Floats>> bytes;
            kept = hn::PromoteTo(kInts, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(masks)));
        }
        MD_UNROLL
        for (int i = 0; i < 4; ++i) {
            const Vectors d = own_atom(i) - other;
            MD_UNROLL
            for (int axis = 0; axis < 3; ++axis) result.offset[axis].part[i] = d[axis];
            const Floats r2 = dot(d, d);
            Floats inverse = reciprocal(r2);
            if constexpr (!Switch) inverse = only_where(r2 < cutoff2_, inverse);
            if constexpr (Masked) {
                inverse = only_where(hn::RebindMask(Floats::Tag(), hn::TestBit(kept, hn::Set(kInts, 1 << i))), inverse);
            }
            result.inverse.part[i] = inverse;
        }
    }

    MD_FORMULA void meet(const int* listed, const Approach& other) {
        // Read before any store, for the reason given at Slots.
        int entries[Floats::kQuads];
        MD_UNROLL
        for (int k = 0; k < Floats::kQuads; ++k) entries[k] = listed[k];
        const Floats first = load_quads<Floats>([&](int k) { return parameters_[cluster_of(entries[k])].first; });
        const Floats second = load_quads<Floats>([&](int k) { return parameters_[cluster_of(entries[k])].second; });
        const PairTerm<Atoms> term = interact(other, first, second);
        if constexpr (Energy) energy_ += term.energy.total();
        Vectors pull;
        MD_UNROLL
        for (int axis = 0; axis < 3; ++axis) {
            const Atoms push = other.offset[axis] * term.force_over_r;
            force_[axis] = force_[axis] + push;
            pull[axis] = (push[0] + push[1]) + (push[2] + push[3]);
        }
        const auto take = [&](Floats part, auto member) {
            for_each_quad(part, [&](int k, Four values) {
                float* to = task_.force[cluster_of(entries[k])].*member;
                (Four::load(to) - values).store(to);
            });
        };
        take(pull.x, &Cluster::x);
        take(pull.y, &Cluster::y);
        take(pull.z, &Cluster::z);
    }

    MD_FORMULA float finish(Cluster& force) const {
        float* const to[3] = {force.x, force.y, force.z};
        MD_UNROLL
        for (int axis = 0; axis < 3; ++axis) {
            Floats parts[4] = {force_[axis][0], force_[axis][1], force_[axis][2], force_[axis][3]};
            transpose(parts);
            add_to(to[axis], sum_of_quads((parts[0] + parts[1]) + (parts[2] + parts[3])));
        }
        return Energy ? energy_.sum() : 0;
    }

private:
    static constexpr IntTag<Floats> kInts{};

    MD_FORMULA static Atoms spread(const float (&values)[4]) {
        return Atoms::of([&](int i) { return Floats(values[i]); });
    }

    MD_FORMULA Vectors own_atom(int i) const { return {position_.x[i], position_.y[i], position_.z[i]}; }

    template <class AnyTaper>
    MD_FORMULA PairTerm<Atoms> by_rule(const Atoms& inverse_r2, Floats first, Floats second,
                                       const AnyTaper& taper) const {
        if constexpr (Rule == LjRule::kSolvent) {
            return md::lennard_jones(inverse_r2, Atoms(first), Atoms(second), taper);
        } else if constexpr (Rule == LjRule::kCombined) {
            return combined_lennard_jones(inverse_r2, spread(own_.first), spread(own_.second), Atoms(first),
                                          Atoms(second), taper);
        } else {
            const auto look_up = [&](const float* table) {
                return Atoms::of([&](int i) {
                    const float* row = table + static_cast<int>(own_.first[i]) * task_.types;
                    return hn::GatherIndex(Floats::Tag(), row, hn::ConvertTo(kInts, first.raw));
                });
            };
            return md::lennard_jones(inverse_r2, look_up(task_.c6), look_up(task_.c12), taper);
        }
    }

    MD_FORMULA PairTerm<Atoms> interact(const Approach& other, Floats first, Floats second) const {
        if constexpr (Switch) {
            // Twelve bits of the distance spare the divider, and do for any but a narrow switch: its forces are slight.
            constexpr float kNarrow = 20;
            const auto rough = [&](int i) { return hn::ApproximateReciprocalSqrt(other.inverse[i].raw); };
            const Atoms distance = task_.lj_switch.start > kNarrow ? inverse_root(other.inverse) : Atoms::of(rough);
            return by_rule(other.inverse, first, second, switch_.at(distance));
        } else {
            return by_rule(other.inverse, first, second, NoTaper<Atoms>());
        }
    }

    const LjTask& task_;
    const ClusterLj* parameters_;
    const ClusterLj& own_;
    const Floats cutoff2_{task_.cutoff * task_.cutoff};
    const LjSwitch<Atoms> switch_{Atoms(task_.lj_switch.inverse_width), Atoms(task_.lj_switch.start)};
    Vector<Atoms> position_, force_{Atoms(0), Atoms(0), Atoms(0)};
    Floats energy_{0};
};

template <LjRule Rule, bool Switch, bool Energy>
[[gnu::noinline, gnu::flatten]] float lj_run(const LjTask& shared_task, const ClusterRun run) {
    const LjTask task = shared_task;  // a copy that stores to the forces cannot alias
    LjRun<Rule, Switch, Energy> pairs(task, run);
    // Distances run some vectors ahead of forces, which hides the divider's delay.
    constexpr int kAhead = 2;
    constexpr int kStep = Floats::kQuads;
    typename decltype(pairs)::Approach ring[2 * kAhead];
    const auto approach = [&](int at) __attribute__((always_inline)) {
        auto& result = ring[unsigned(at) / kStep % (2 * kAhead)];
        if (at < run.masked) {
            pairs.template approach<true, true>(run.entries + at, run.masks + at, result);
        } else if (at < run.special) {
            pairs.template approach<true, false>(run.entries + at, nullptr, result);
        } else if (at < run.count) {
            pairs.template approach<false, false>(run.entries + at, nullptr, result);
        }
    };
    for (int at = -kAhead * kStep; at < run.count; at += kStep) {
        approach(at + kAhead * kStep);
        if (at >= 0) pairs.meet(run.entries + at, ring[unsigned(at) / kStep % (2 * kAhead)]);
    }
    return pairs.finish(task.force[run.cluster]);
}

inline double lennard_jones(const LjTask& task, bool energy) {
    return with_constant(task.lj_switch.inverse_width != 0, [&](auto with_switch) {
        return with_constant(energy, [&](auto with_energy) {
            constexpr bool kSwitch = decltype(with_switch)::value;
            double total = 0;
            for (const ClusterRun& run : task.runs) {
                total += run.rule == LjRule::kSolvent    ? lj_run<LjRule::kSolvent, kSwitch, with_energy>(task, run)
                         : run.rule == LjRule::kCombined ? lj_run<LjRule::kCombined, kSwitch, with_energy>(task, run)
                                                         : lj_run<LjRule::kTable, kSwitch, with_energy>(task, run);
            }
            return total;
        });
    });
}

inline void fill_clusters(const Quad* position, const int* slots, const Cluster* offsets, const Vector<float>& scale,
                          int count, Cluster* clusters) {
    const Vector<Four> factor = vector_cast<Four>(scale);
    for (int c = 0; c < count; ++c) {
        Four columns[4];
        load_transposed([&](int atom) { return &position[slots[4 * c + atom]].x; }, columns);
        (columns[0] + Four::load(offsets[c].x) * factor.x).store(clusters[c].x);
        (columns[1] + Four::load(offsets[c].y) * factor.y).store(clusters[c].y);
        (columns[2] + Four::load(offsets[c].z) * factor.z).store(clusters[c].z);
    }
}

inline void flush_clusters(std::span<const int> which, Cluster* clusters, const int* slots, Quad* force) {
    for (const int c : which) {
        Quad* const atoms[4] = {force + slots[4 * c], force + slots[4 * c + 1], force + slots[4 * c + 2],
                                force + slots[4 * c + 3]};
        for_each_lane(Four::load(clusters[c].x), Four::load(clusters[c].y), Four::load(clusters[c].z), Four(0),
                      [&](int atom, Four values) { add_to(&atoms[atom]->x, values); });
        clusters[c] = {};
    }
}

}  // namespace md::cpu::MD_ISA
