<annotation><filename>7.png</filename><size><width>64</width><height>48</height></size>
<object><name>cup</name><bndbox><xmin>24</xmin><ymin>15</ymin><xmax>37</xmax><ymax>34</ymax></bndbox></object>
<object><name>plate</name><bndbox><xmin>25</xmin><ymin>10</ymin><xmax>50</xmax><ymax>19</ymax></bndbox></object>
</annotation>
