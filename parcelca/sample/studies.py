"""The town's study files: a test on its past, and a forecast of its homes."""

import json

from parcelca.sample.growth import PRODUCTIVE_SHARE, PROTECTED_ZONES

PAST = "past.gpkg.zip"

TOWN = f"""\
[cells]
file = "parcels.gpkg"
id = "parcel_id"

[land_use]  # today's use, turned back by the year built
2000 = {{ column = "use", year_built = "year_built" }}
2010 = {{ column = "use", year_built = "year_built" }}
2020 = {{ column = "use", year_built = "year_built" }}

[classes]  # open land only gives, urban only takes, fixed never changes
vacant = {{ role = "open" }}
residential = {{ role = "urban" }}
productive = {{ role = "urban" }}
public = {{ role = "fixed" }}
water = {{ role = "fixed" }}
road = {{ role = "ignored" }}

[drivers]  # what may explain where the town grows
slope = {{ file = "slope.tif", unit = "degrees" }}
to_road = {{ distance_to = "{PAST}", layer = "roads_2000" }}  # later streets would tell
to_centre = {{ distance_to = "centres.geojson" }}
lot_area = {{ shape = "area" }}

[roads]  # travel time over the network
file = "{PAST}"
layer = "roads_2000"
speed = "speed_kmh"
targets = "centres.geojson"

[zoning]
file = "zoning.gpkg"
column = "zone"
protected = {json.dumps(PROTECTED_ZONES)}  # closed to change
only = {{ productive = {json.dumps(list(PRODUCTIVE_SHARE))} }}

[basemap]  # names on the maps, and to search for
streets = {{ file = "street_names.geojson", column = "name" }}
places = {{ file = "centres.geojson", column = "name" }}
"""

STUDY = f"""\
title = "Sample town (synthetic)"  # homes.toml has a forecast, with zone rules and scenarios

{TOWN}
[demand]
source = "observed"  # as many hectares as were really built on

[run]
train = [2000, 2010]  # fit on one decade,
simulate = [2010, 2020]  # and validate on the next
runs = 100
seed = 1
"""

HOMES_STUDY = f"""\
title = "Homes in the sample town (synthetic)"

{TOWN}
[constraints]  # never built on; a parcel gives only the rest of its land
wetlands = "wetlands.geojson"
streams = {{ file = "streams.geojson", buffer = 30 }}  # metres
steep = {{ file = "slope.tif", above = 9 }}  # degrees

[homes]
class = "residential"
existing = {{ column = "homes" }}
zones = "zone_rules.csv"

[demand]
homes = [500, 700]  # new homes; each run draws its own number
gain_ha = {{ productive = 8 }}

[indicators]  # the hectares and homes that are built there
flood_plain = {{ cover = "flood_plain.geojson" }}
walkable = {{ within = 800, of = "centres.geojson" }}

[run]
train = [2010, 2020]
simulate = [2020, 2040]
runs = 100
seed = 1

[scenarios.green_belt]  # protect land
constraints.green_belt = "green_belt.geojson"

[scenarios.large_lots]  # raise the minimum lot
homes.zones.residential = {{ min_lot_m2 = 2000 }}

[scenarios.apartments]  # rezone the centre; how readily it is rebuilt is an assumption
zoning.rezone.apartments = {{ file = "downtown.geojson", like = "mixed" }}
homes.zones.apartments = {{ per_ha = 80, redevelop = 0.25 }}
"""

ZONE_RULES = """\
zone,min_lot_m2,min_frontage,per_ha
mixed,,,35
residential,800,18,
rural,2500,35,
industrial,,,0
"""
