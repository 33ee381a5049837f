/* SPDX-License-Identifier: Apache-2.0
 *
 * Stands in for the card's run time when a program of p4/paper runs on BMv2:
 * it passes the metadata to the plugin, which is compiled for this CPU and
 * linked in as wv_paper_plugin. */
#include <bm/bm_sim/actions.h>
#include <bm/bm_sim/phv.h>

#include <regex>
#include <string>
#include <vector>

#define WV_PAPER 1
#include <pif_plugin.h>

extern "C" int wv_paper_plugin(EXTRACTED_HEADERS_T *, MATCH_DATA_T *);

namespace
{

class Extern : public bm::ActionPrimitive<>
{
    /* A field's offset in `scalars`, and its word in `metadata`. */
    using Places = std::vector<std::pair<size_t, uint32_t *>>;

    wv_sdk_headers metadata{};
    Places arguments, results;

    /* p4c flattens meta.flow.pool into a name such as T._flow_pool1. */
    static void
    find(bm::Header &scalars, Places &places, const std::string &name,
         uint32_t *word)
    {
        std::regex pattern{R"(.*\._)" + name + R"(\d+)"};

        for (size_t i = 0; i < scalars.size(); i++) {
            if (regex_match(scalars.get_field_name(i), pattern))
                places.emplace_back(i, word);
        }
    }

    void
    operator()() override
    {
        bm::Header &scalars = get_header("scalars");

        if (arguments.empty()) {
            find(scalars, arguments, "flow_inbound", &metadata.inbound);
            find(scalars, arguments, "flow_pool", &metadata.pool);
            for (int n = 0; n < 4; n++) {
                std::string digit = std::to_string(n);

                find(scalars, arguments, "block_in" + digit, &metadata.in[n]);
                find(scalars, results, "block_out" + digit, &metadata.out[n]);
            }
        }
        for (auto [offset, word] : arguments)
            *word = scalars[offset].get_uint();
        wv_paper_plugin(&metadata, nullptr);
        for (auto [offset, word] : results)
            scalars[offset].set(*word);
    }
};

struct Aes : Extern {
};
struct Ff3 : Extern {
};

} // namespace

REGISTER_PRIMITIVE_W_NAME("wv_aes", Aes);
REGISTER_PRIMITIVE_W_NAME("wv_ff3", Ff3);
